import type * as k8s from '@kubernetes/client-node';
import { isJsonObject, type JsonObject, type UnknownObject } from '../../../streams/index.ts';
import { JOB_LABELS, stripJob, type JobSpec } from '../snapshots/authored.ts';
import { hashOf } from '../snapshots/format.ts';
import { groupKindOf, identityOf, sortedCopy, type Manifest } from '../snapshots/manifest.ts';

// What particular kinds need so that server-side apply delivers them, and leaves the member's own state alone.

const POD_SPEC_PATHS: Record<string, readonly string[]> = {
  Pod: ['spec'],
  PodTemplate: ['template', 'spec'],
  'CronJob.batch': ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
  ...Object.fromEntries(
    [
      'Deployment.apps',
      'StatefulSet.apps',
      'DaemonSet.apps',
      'ReplicaSet.apps',
      'ReplicationController',
      'Job.batch',
    ].map((kind) => [kind, ['spec', 'template', 'spec']]),
  ),
};

/** Fields that a member fills in once, and that an apply without them would remove if Weir had ever set them. */
const FILLED_ONCE: Record<string, readonly string[]> = {
  PersistentVolumeClaim: ['storageClassName', 'volumeName'],
  'Ingress.networking.k8s.io': ['ingressClassName'],
};

export function specOf(object: UnknownObject): JsonObject {
  return isJsonObject(object.spec) ? object.spec : {};
}

export function withSpec(manifest: Manifest, fields: JsonObject): Manifest {
  return { ...manifest, spec: { ...specOf(manifest), ...fields } };
}

export function isJob(manifest: Manifest): boolean {
  return groupKindOf(manifest) === 'Job.batch';
}

/** The manifest in a form that server-side apply takes, and that compares equal to what the member stores. */
export function normalized(original: Manifest): Manifest {
  const kind = groupKindOf(original);
  if (kind === 'Secret' && isJsonObject(original.stringData)) {
    const { stringData, ...secret } = original;
    const encoded = Object.entries(stringData).map(
      ([key, text]) => [key, Buffer.from(String(text)).toString('base64')] as const,
    );
    return { ...secret, data: { ...(original.data as object | undefined), ...Object.fromEntries(encoded) } };
  }
  const path = POD_SPEC_PATHS[kind];
  if (!path) return original;
  const manifest = sortedCopy(original) as Manifest;
  const pod = path.reduce<unknown>((at, field) => (isJsonObject(at) ? at[field] : undefined), manifest);
  if (!isJsonObject(pod)) return original;
  mergeDuplicates(pod);
  // Snapshots of KubeFleet and of Weir's first release keep an empty selector.
  if (isJob(manifest)) stripJob(manifest as Manifest & { spec: JobSpec });
  return manifest;
}

/** A create accepts these lists with a key twice, and an apply does not. */
function mergeDuplicates(pod: Partial<k8s.V1PodSpec>): void {
  for (const container of [...(pod.containers ?? []), ...(pod.initContainers ?? [])]) {
    container.env &&= withUniqueNames(container.env);
    container.ports &&= [
      ...Map.groupBy(
        container.ports,
        ({ containerPort, protocol = 'TCP' }) => `${containerPort} ${protocol}`,
      ).values(),
    ].map((ports) => ports.reduceRight((merged, port) => ({ ...merged, ...port })));
  }
  pod.imagePullSecrets &&= [...new Map(pod.imagePullSecrets.map((each) => [each.name, each])).values()];
  pod.hostAliases &&= [...Map.groupBy(pod.hostAliases, ({ ip }) => ip)].map(([ip, aliases]) => ({
    ip,
    hostnames: aliases.flatMap(({ hostnames = [] }) => hostnames),
  }));
}

/** The last definition wins. An earlier one that a later value refers to stays, under another name. */
function withUniqueNames(env: readonly k8s.V1EnvVar[]): k8s.V1EnvVar[] {
  const variables = env.map((variable) => ({ ...variable }));
  return variables.filter((variable, position) => {
    const next = variables.findIndex(({ name }, later) => later > position && name === variable.name);
    if (next < 0) return true;
    const reference = `$(${variable.name})`;
    const users = variables.slice(position + 1, next + 1).filter(({ value }) => value?.includes(reference));
    variable.name += `__${position}`;
    for (const user of users)
      user.value = user.value?.replace(/\$\$|\$\([^)]*\)/g, (text) =>
        text === reference ? `$(${variable.name})` : text,
      );
    return users.length > 0;
  });
}

/** The manifest with what the member generated for the existing object, which cannot change. */
export function withMemberFields(manifest: Manifest, existing: UnknownObject): Manifest {
  const [wanted, stored] = [specOf(manifest), specOf(existing)];
  const kept = FILLED_ONCE[groupKindOf(manifest)]?.filter((field) => wanted[field] === undefined);
  if (kept) return withSpec(manifest, Object.fromEntries(kept.map((field) => [field, stored[field]])));
  if (!isJob(manifest) || wanted.manualSelector) return manifest;
  const [{ template }, { selector, template: current }] = [wanted, stored] as unknown as [JobSpec, JobSpec];
  const generated = Object.entries(current.metadata?.labels ?? {}).filter(([key]) =>
    JOB_LABELS.includes(key),
  );
  const labels = { ...template.metadata?.labels, ...Object.fromEntries(generated) };
  return withSpec(manifest, {
    selector,
    template: { ...template, metadata: { ...template.metadata, labels } },
  });
}

/** Names one version of a Job's work. Its TTL, parallelism and labels may change without its running again. */
export function jobVersionOf(job: Manifest): string {
  const { template, completions } = specOf(job);
  return hashOf([identityOf(job), template, completions]).slice(0, 12);
}
