import { isJsonObject, type JsonObject, type KubeObject } from '../../../streams/index.ts';

/** One entry of `metadata.managedFields`. */
export interface ManagedFields {
  readonly manager?: string;
  readonly operation?: string;
  readonly subresource?: string;
  readonly fieldsV1?: JsonObject;
}

/** A field's name, or for a list item its keys or its value. */
export type PathStep = string | { readonly keys: JsonObject } | { readonly value: string };

const CONTROL_PLANE =
  /^(kube-(apiserver|controller-manager|scheduler)|clusterrole-aggregation-controller|api-priority-and-fairness-.*|k3s)$/;

export function managedFieldsOf({ metadata }: KubeObject): readonly ManagedFields[] {
  return (metadata as { managedFields?: ManagedFields[] }).managedFields ?? [];
}

/** The managers that set a field. None has set what the server assigned. */
export function managersOf(object: KubeObject, ...path: PathStep[]): ManagedFields[] {
  return managedFieldsOf(object).filter(
    ({ fieldsV1 }) => path.reduce<unknown>((fields, step) => fieldAt(fields, step), fieldsV1) !== undefined,
  );
}

function fieldAt(fields: unknown, step: PathStep): unknown {
  if (!isJsonObject(fields)) return undefined;
  if (typeof step === 'string') return fields[`f:${step}`];
  return fields['keys' in step ? `k:${JSON.stringify(step.keys)}` : `v:${JSON.stringify(step.value)}`];
}

export function isControlPlane({ manager = '' }: ManagedFields): boolean {
  return CONTROL_PLANE.test(manager);
}

export function isKubectl({ manager = '' }: ManagedFields): boolean {
  return manager.startsWith('kubectl');
}

/** Whether the manager set anything beyond metadata and status. */
export function setsContent({ fieldsV1 = {} }: ManagedFields): boolean {
  return Object.keys(fieldsV1).some((field) => field !== 'f:metadata' && field !== 'f:status');
}

export function writesStatus(object: KubeObject, { manager }: ManagedFields): boolean {
  return managedFieldsOf(object).some((each) => each.manager === manager && each.subresource === 'status');
}
