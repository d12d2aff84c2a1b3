import { firstValueFrom } from 'rxjs';
import {
  asError,
  defineKind,
  hasCode,
  isDeleting,
  keyOf,
  unlessNotFound,
  type Cluster,
} from '../../streams/index.ts';
import { driftOn, revertsDrift } from './delivery/drift-check.ts';
import { keepsEdits } from './delivery/plan.ts';
import { hasDeliveryBegun } from './delivery/records.ts';
import { kindSets, type KindSet } from './model/kinds.ts';
import { byPlacement } from './model/labels.ts';
import { isReportDiff, isRolling } from './model/policy.ts';
import { listNames } from './model/text.ts';
import { validatePlacement } from './placement/validate.ts';

/** With the hub agent stopped, these refuse every write that they match. */
const KUBEFLEET_WEBHOOKS = [
  ['ValidatingWebhookConfiguration', 'fleet-validating-webhook-configuration'],
  ['ValidatingWebhookConfiguration', 'fleet-guard-rail-webhook-configuration'],
  ['MutatingWebhookConfiguration', 'fleet-mutating-webhook-configuration'],
] as const;

/** Lines for `weir check`: what the `placement` section would do that it has not done yet. It writes nothing. */
export async function checkPlacements(hub: Cluster): Promise<string[]> {
  const lines: string[] = [];
  for (const kinds of kindSets) {
    try {
      lines.push(...(await checkScope(hub, kinds)));
    } catch (error) {
      if (hasCode(error, 403)) lines.push(`note     placement  not checked: ${error.message}`);
      else unlessNotFound(error);
    }
  }
  return [...lines, ...(await checkWebhooks(hub))];
}

async function checkWebhooks(hub: Cluster): Promise<string[]> {
  const lines: string[] = [];
  for (const [kind, name] of KUBEFLEET_WEBHOOKS) {
    const Webhooks = defineKind('admissionregistration.k8s.io/v1', kind, `${kind.toLowerCase()}s`, 'Cluster');
    const found = await firstValueFrom(hub.get(Webhooks, { name })).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    if (found)
      lines.push(
        `note     placement  once KubeFleet's hub is stopped: kubectl delete ${kind.toLowerCase()} ${name}`,
      );
  }
  return lines;
}

async function checkScope(hub: Cluster, kinds: KindSet): Promise<string[]> {
  const placements = await firstValueFrom(hub.list(kinds.Placement));
  const bindingsOf = Map.groupBy(
    await firstValueFrom(hub.list(kinds.Binding)),
    (binding) => byPlacement(binding)[0],
  );
  const lines: string[] = [];
  for (const placement of placements.filter((each) => !isDeleting(each))) {
    const say = (verdict: string, message: string): unknown =>
      lines.push(`${verdict.padEnd(7)}  placement  ${keyOf(placement)}: ${message}`);
    const bound = (bindingsOf.get(keyOf(placement)) ?? []).filter(
      (each) => each.spec.resourceSnapshotName && !isDeleting(each),
    );
    const error = validatePlacement(placement);
    const fresh = bound.filter((each) => !hasDeliveryBegun(each)).map(({ spec }) => spec.targetCluster);
    const isFollowed =
      placement.status?.conditions?.some(({ type }) => type.endsWith('RolloutStarted')) &&
      bound.some(hasDeliveryBegun);
    const verb = isReportDiff(placement.spec.strategy?.applyStrategy) ? 'report differences' : 'deliver';
    if (error) say('note', `is refused: ${error.message}`);
    else if (isRolling(placement) && !isFollowed) say('starts', `would start to ${verb}, with RollingUpdate`);
    else if (fresh.length > 0) say('starts', `would start to ${verb} to ${listNames(fresh)}`);

    if (keepsEdits(placement)) continue;
    for (const binding of bound.filter(revertsDrift)) {
      const { targetCluster } = binding.spec;
      await driftOn(hub, kinds, binding).then(
        (objects) => objects.forEach((object) => say('reverts', `on ${targetCluster}, ${object}`)),
        (error: unknown) => say('note', `${targetCluster} was not checked: ${asError(error).message}`),
      );
    }
  }
  return lines;
}
