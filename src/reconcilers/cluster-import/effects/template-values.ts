import { asError, isTransient, keyFor, type Context } from '../../../streams/index.ts';
import { kindAsRead, CapiCluster, queryFor, type CachedCluster } from '../cluster-api.ts';
import type { FleetCluster, TemplateValues } from '../kinds.ts';
import { withoutVersion } from '../plan.ts';
import type { Inputs } from '../inputs.ts';

const REFERENCES = [
  ['ControlPlane', 'controlPlaneRef'],
  ['InfrastructureCluster', 'infrastructureRef'],
] as const;

/** The objects that a cluster refers to. One that cannot be read keeps its last value, and wakes the cluster once it can. */
export async function readProviderValues(
  { providerKind }: Inputs,
  cluster: CachedCluster,
  existing: FleetCluster | undefined,
  { read, events }: Context,
): Promise<TemplateValues> {
  const { namespace } = cluster.metadata;
  const values: TemplateValues = {};
  const errors: string[] = [];
  for (const [key, field] of REFERENCES) {
    const reference = cluster.spec?.[field];
    if (!reference?.name) continue;
    try {
      const objects = providerKind(queryFor(reference, namespace));
      values[key] = await read.get(objects, keyFor({ namespace, name: reference.name }), withoutVersion);
      if (!values[key]) throw new Error('it does not exist');
    } catch (error) {
      if (isTransient(error)) throw error;
      values[key] = existing?.spec?.templateValues?.[key];
      errors.push(`cannot read ${reference.kind} ${reference.name}: ${asError(error).message}`);
    }
  }

  const [kind, topic] = [kindAsRead(CapiCluster, cluster), 'values'];
  const message = errors.join('; ') || 'templateValues is complete';
  if (errors.length > 0) await events.failing(kind, cluster, { topic, reason: 'ValuesUnreadable', message });
  else await events.recovered(kind, cluster, { topic, reason: 'ValuesRead', message });
  return values;
}
