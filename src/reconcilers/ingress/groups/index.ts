export { endpointsOf, findServicePort, watchBackends, type Backends, type Endpoint } from './backends.ts';
export { admit, isNoLessProtected, tellVerdict, type Good, type Guards, type Member } from './bad-members.ts';
export { groupIngresses, routingChanged, type IngressGroups } from './groups.ts';
export { pathsOf, type IngressPath } from './paths.ts';
export { groupPipeline, type Provider } from './pipeline.ts';
export { debounceFields, type DebounceSettings } from './settings.ts';
