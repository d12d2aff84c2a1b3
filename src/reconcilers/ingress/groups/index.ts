export { admit, emitAdmissionEvent, isNoLessProtected } from './admission.ts';
export type { Admission, Guards, ValidConfig } from './admission.ts';
export { endpointsOf, findServicePort, watchBackends, type Backends, type Endpoint } from './backends.ts';
export {
  coversName,
  grantFields,
  includesNamespace,
  isGranted,
  namespacesOrAll,
  type Grant,
} from './grants.ts';
export { groupIngresses, sameRouting, type IngressGroups } from './groups.ts';
export { ownerAmong, ownerIn, readOwners, writeOwner } from './owners.ts';
export { pathsOf, type IngressPath } from './paths.ts';
export { groupPipeline, type Provider } from './pipeline.ts';
export { recordIn, recordKey, watchRecords, writeRecord, type Records } from './records.ts';
export { debounceFields, type DebounceSettings } from './settings.ts';
