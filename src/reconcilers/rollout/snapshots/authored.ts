import * as z from 'zod';
import { isJsonObject, parseStored, type JsonObject, type Labels } from '../../../streams/index.ts';
import {
  isControlPlane,
  isKubectl,
  managedFieldsOf,
  managersOf,
  setsContent,
  writesStatus,
  type ManagedFields,
  type PathStep,
} from '../model/ownership.ts';
import { groupKindOf, sortedCopy, type Manifest } from './manifest.ts';

// Tells what a user wrote from what the hub's server and controllers made of it.

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const TOKEN_TYPE = 'kubernetes.io/service-account-token';
/** Labels and annotations that hold one cluster's own state, whoever is recorded as their manager. */
const ASSIGNED_KEY = new RegExp(
  `^(${[
    RegExp.escape(LAST_APPLIED),
    String.raw`deployment\.kubernetes\.io/revision`,
    String.raw`deprecated\.daemonset\.template\.generation`,
    String.raw`batch\.kubernetes\.io/job-tracking`,
    String.raw`kubernetes\.io/(service-account\.uid|legacy-token-.*)`,
    String.raw`(pv|volume|volume\.beta)\.kubernetes\.io/(bind-.*|bound-.*|selected-node|storage-(provisioner|resizer))`,
  ].join('|')})$`,
);
export const JOB_LABELS = ['', 'batch.kubernetes.io/'].flatMap((prefix) => [
  `${prefix}controller-uid`,
  `${prefix}job-name`,
]);

/** Whether a controller made the object, and a member's would too. `selected` holds the uids of what is selected. */
export function isGenerated(object: Manifest, selected: ReadonlySet<string | undefined>): boolean {
  const { name, labels, annotations, ownerReferences = [] } = object.metadata;
  const isOwned = ownerReferences.some(
    ({ controller, uid, kind }) => controller && (selected.has(uid) || kind === 'Pod' || kind === 'CronJob'),
  );
  const authors = managedFieldsOf(object).filter(setsContent);
  // An applied object has an author even if all of its content is the control plane's, as a token's data is.
  const isApplied = managedFieldsOf(object).some(
    (each) => each.operation === 'Apply' && !isControlPlane(each),
  );
  if (
    isOwned ||
    (authors.length > 0 &&
      authors.every(isControlPlane) &&
      !isApplied &&
      !managedFieldsOf(object).some(isKubectl))
  )
    return true;
  switch (groupKindOf(object)) {
    case 'ConfigMap':
      return name === 'kube-root-ca.crt';
    case 'ServiceAccount':
      return (
        name === 'default' &&
        [labels, annotations, object.imagePullSecrets, object.automountServiceAccountToken].every(
          (field) => field === undefined,
        )
      );
    case 'PersistentVolume':
      return annotations?.['pv.kubernetes.io/provisioned-by'] !== undefined;
    case 'ReplicaSet.apps':
    case 'ControllerRevision.apps':
      return ownerReferences.length > 0;
    case 'EndpointSlice.discovery.k8s.io':
      return /^endpointslice(mirroring)?-controller\.k8s\.io$/.test(
        labels?.['endpointslice.kubernetes.io/managed-by'] ?? '',
      );
    default:
      return false;
  }
}

/** A copy without what each cluster assigns for itself. `stored` is the hub's object, with its `managedFields`. */
export function withoutAssignedFields(stored: Manifest): Manifest {
  const { status: _, metadata, ...content } = stored;
  const isController = (entry: ManagedFields): boolean =>
    isControlPlane(entry) || (writesStatus(stored, entry) && !setsContent(entry) && !isKubectl(entry));
  const authored = (field: 'labels' | 'annotations'): Labels | undefined => {
    const entries = Object.entries(metadata[field] ?? {}).filter(([key]) => {
      const managers = managersOf(stored, 'metadata', field, key);
      return !ASSIGNED_KEY.test(key) && !(managers.length > 0 && managers.every(isController));
    });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  // A finalizer that a controller added would wait on the member for a controller that may not be there.
  const finalizers = metadata.finalizers?.filter((value) =>
    managersOf(stored, 'metadata', 'finalizers', { value }).some(
      (entry) =>
        isKubectl(entry) || (setsContent(entry) && !isControlPlane(entry) && !writesStatus(stored, entry)),
    ),
  );
  const manifest = sortedCopy({
    ...content,
    metadata: {
      name: metadata.name,
      namespace: metadata.namespace,
      labels: authored('labels'),
      annotations: authored('annotations'),
      finalizers: finalizers?.length ? finalizers : undefined,
    },
  }) as Manifest;
  STRIP_BY_KIND[groupKindOf(manifest)]?.(manifest as never, stored);
  return manifest;
}

function isChosen(stored: Manifest, ...path: PathStep[]): boolean {
  return managersOf(stored, ...path).some((entry) => !isControlPlane(entry));
}

/** Drops fields of `spec` that no user set. Without `managedFields` nothing tells, and they stay. */
function dropUnchosen(spec: object, stored: Manifest, ...fields: string[]): void {
  if (managedFieldsOf(stored).length > 0)
    drop(spec, ...fields.filter((field) => !isChosen(stored, 'spec', field)));
}

type WithSpec<Spec = object> = Manifest & { spec: Spec };
const withoutReplicas = z.object({ spec: z.object({ replicas: z.undefined().optional() }) });

/** A create makes its author the manager of defaults too, so kubectl's own record is asked as well. */
function stripReplicas({ spec }: WithSpec<{ replicas?: number }>, stored: Manifest): void {
  const isOmitted = parseStored(withoutReplicas, stored.metadata.annotations?.[LAST_APPLIED]) !== undefined;
  if (isOmitted && spec.replicas === 1) drop(spec, 'replicas');
  dropUnchosen(spec, stored, 'replicas');
}

/** The member's injector fills in the member's own CA. */
function stripInjectedCa(manifest: Manifest): void {
  const keys = Object.keys(manifest.metadata.annotations ?? {});
  if (!keys.some((key) => /^cert-manager\.io\/inject-|\/inject-cabundle$/.test(key))) return;
  type Hook = { clientConfig?: object };
  const { spec, webhooks = [] } = manifest as {
    spec?: { conversion?: { webhook?: Hook } };
    webhooks?: Hook[];
  };
  for (const holder of [spec, ...[spec?.conversion?.webhook, ...webhooks].map((each) => each?.clientConfig)])
    drop(holder, 'caBundle');
}

export interface JobSpec {
  manualSelector?: boolean;
  selector?: object;
  ttlSecondsAfterFinished?: number;
  template: { metadata?: { labels?: Labels } };
}

export function stripJob({ metadata, spec }: WithSpec<JobSpec>): void {
  if (spec.manualSelector) return;
  drop(spec, 'selector');
  drop(spec.template.metadata, 'creationTimestamp');
  for (const holder of [metadata, spec.template.metadata]) {
    drop(holder?.labels, ...JOB_LABELS);
    if (Object.keys(holder?.labels ?? {}).length === 0) drop(holder, 'labels');
  }
  if (Object.keys(spec.template.metadata ?? {}).length === 0) drop(spec.template, 'metadata');
}

interface ServiceSpec {
  clusterIP?: string;
  ports?: { port: number; protocol?: string }[];
}

const STRIP_BY_KIND: Record<string, (manifest: never, stored: Manifest) => void> = {
  'Deployment.apps': stripReplicas,
  'StatefulSet.apps': stripReplicas,
  'ReplicaSet.apps': stripReplicas,
  ReplicationController: stripReplicas,
  'Job.batch': stripJob,
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': stripInjectedCa,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': stripInjectedCa,
  'CustomResourceDefinition.apiextensions.k8s.io': stripInjectedCa,
  'APIService.apiregistration.k8s.io': stripInjectedCa,
  Service({ spec }: WithSpec<ServiceSpec>, stored) {
    const assigned = [
      'healthCheckNodePort',
      ...(spec.clusterIP === 'None' ? [] : ['clusterIP', 'clusterIPs']),
    ];
    drop(spec, ...assigned.filter((field) => !isChosen(stored, 'spec', field)));
    dropUnchosen(spec, stored, 'ipFamilies', 'ipFamilyPolicy');
    for (const each of spec.ports ?? []) {
      const keys = { port: each.port, protocol: each.protocol ?? 'TCP' };
      if (!isChosen(stored, 'spec', 'ports', { keys }, 'nodePort')) drop(each, 'nodePort');
    }
  },
  'Ingress.networking.k8s.io'({ spec }: WithSpec, stored) {
    dropUnchosen(spec, stored, 'ingressClassName');
  },
  // A claim that names the hub's volume would be Lost on a member, and one of the hub's default class Pending.
  PersistentVolumeClaim({ spec }: WithSpec, stored) {
    if (stored.metadata.annotations?.['pv.kubernetes.io/bound-by-controller']) drop(spec, 'volumeName');
    dropUnchosen(spec, stored, 'storageClassName');
  },
  PersistentVolume({ spec }: WithSpec<{ claimRef?: object }>, stored) {
    if (stored.metadata.annotations?.['pv.kubernetes.io/bound-by-controller']) drop(spec, 'claimRef');
    drop(spec.claimRef, 'uid', 'resourceVersion');
  },
  // The member's controller issues a token of its own.
  Secret(secret: Manifest) {
    if (secret.type !== TOKEN_TYPE || !isJsonObject(secret.data)) return;
    drop(secret.data, 'token', 'ca.crt', 'namespace');
    if (Object.keys(secret.data).length === 0) drop(secret, 'data');
  },
  ServiceAccount(account: Manifest, stored) {
    if (managedFieldsOf(stored).length > 0 && !isChosen(stored, 'secrets')) drop(account, 'secrets');
  },
  'ClusterRole.rbac.authorization.k8s.io'(role: Manifest) {
    if (role.aggregationRule) drop(role, 'rules');
  },
  Namespace({ spec }: WithSpec<{ finalizers?: string[] } | undefined>) {
    if (spec?.finalizers) spec.finalizers = spec.finalizers.filter((each) => each === 'kubernetes');
  },
};

function drop(object: object | undefined, ...fields: string[]): void {
  for (const field of fields) delete (object as JsonObject | undefined)?.[field];
}
