import {
  asError,
  gone,
  Ingress,
  keyFor,
  labelMatcher,
  requeueAfter,
  textValue,
  type Collection,
  type LocalCollection,
  type Reader,
  type Reconcile,
} from '../../../../streams/index.ts';
import { findServicePort } from '../../groups/index.ts';
import { accessFor, type Account } from '../aws/account.ts';
import { isWorthAWarning } from '../aws/retry.ts';
import type { AwsAccess } from '../aws/steps.ts';
import { AlbAnnotations } from '../manifests/annotations.ts';
import { serviceView } from '../manifests/lookups.ts';
import type { Watches } from '../watches.ts';
import type { Binding, TargetStatus } from './bindings.ts';
import { securityGroupsOf } from './interfaces.ts';
import { idOf, type Target } from './plan.ts';
import { HEALTH_POLL_MS, syncTargets, type TargetSync } from './sync.ts';
import { hostsOf, targetsOf } from './wanted.ts';

/** Reconciles the targets of one target group, keyed by its ARN. It never touches a rule. */
export function reconcileTargets(
  bindings: Collection<Binding>,
  statuses: LocalCollection<TargetStatus>,
  watches: Watches,
  account: Account,
): Reconcile {
  // The targets that security groups already let through. A changed binding is a new object, so it starts empty.
  const allowed = new WeakMap<Binding, Set<string>>();
  const failingSince = new WeakMap<Binding, number>();
  return async (arn, context) => {
    const view = context.read.input(bindings);
    const binding = view.get(arn);
    const report = (status?: TargetStatus): void => statuses.edit([[arn, view.get(arn) && status]]);
    if (!binding) {
      report();
      return gone();
    }
    let status: TargetStatus = { isRegistered: false };
    const { ingress, service, port } = binding;
    const topic = `alb/targets ${service}:${port}`;
    try {
      const access = accessFor(account, context);
      const sync: TargetSync = {
        arn,
        name: binding.name,
        targetType: binding.shape.TargetType,
        gateNames: [binding.name, service],
        wanted: (isRegistered) => wantedTargets(binding, watches, context.read, isRegistered),
        allow: (targets) =>
          allowTraffic(targets, binding, { watches, account, access, allowed }, context.read),
        onRegistered: (hasHealthy) =>
          void (status = { isRegistered: true, hasHealthy: binding.awaitsHealth && hasHealthy }),
      };
      const hasClosedGates = await syncTargets(sync, account, access, context);
      failingSince.delete(binding);
      await context.events.recovered(Ingress, ingress, {
        topic,
        reason: 'TargetsRegistered',
        message: `The targets of ${service}:${port} are up to date`,
      });
      return hasClosedGates || (binding.awaitsHealth && !status.hasHealthy)
        ? requeueAfter(HEALTH_POLL_MS)
        : undefined;
    } catch (error) {
      if (!view.get(arn)) return gone();
      const message = `${service}:${port}: ${asError(error).message}`;
      const lastedMs = context.clock.elapsed() - failingSince.getOrInsert(binding, context.clock.elapsed());
      if (isWorthAWarning(error, lastedMs))
        await context.events.failing(Ingress, ingress, { topic, reason: 'FailedRegisterTargets', message });
      throw error;
    } finally {
      // A failed run reports too, or one broken target group would hold up its whole ingress group.
      report(status);
    }
  };
}

interface TargetsRun {
  readonly watches: Watches;
  readonly account: Account;
  readonly access: AwsAccess;
  readonly allowed: WeakMap<Binding, Set<string>>;
}

async function wantedTargets(
  binding: Binding,
  watches: Watches,
  read: Reader,
  isRegistered: (target: Target) => boolean,
): Promise<Target[]> {
  const { namespace } = binding.ingress.metadata;
  const key = keyFor({ namespace, name: binding.service });
  const service = await read.get(watches.services, key, serviceView);
  const port = service && findServicePort(service, binding.port);
  if (!port) return [];
  const annotations = new AlbAnnotations([['target-node-labels', binding.nodeLabels]], service.annotations);
  const matchLabels = textValue.pairs.safeParse(annotations.values.get('target-node-labels') ?? '').data;
  const targets = await targetsOf(
    { ...binding, namespace, port, selectsNode: labelMatcher({ matchLabels }) },
    watches,
    read,
  );
  // Labels that cannot be read refuse the Ingress. Meanwhile no node is added, and lost ones still go.
  return matchLabels || binding.shape.TargetType === 'ip' ? targets : targets.filter(isRegistered);
}

async function allowTraffic(
  targets: readonly Target[],
  binding: Binding,
  { watches, account, access, allowed }: TargetsRun,
  read: Reader,
): Promise<void> {
  const { source, healthPort, shape } = binding;
  const blocked = targets.filter((target) => !allowed.get(binding)?.has(idOf(target)));
  if (!source || blocked.length === 0) return;
  const hosts = await hostsOf(blocked, shape.TargetType, watches, read);
  const { ids, error } = await securityGroupsOf(access.query, hosts, account.settings);
  const ports = [...new Set(blocked.map(({ port }) => port)), ...(healthPort ? [healthPort] : [])];
  for (const id of ids) await account.backendSg.open(source, id, ports, access);
  if (error) throw error;
  if (!access.isDryRun) allowed.set(binding, new Set(targets.map(idOf)));
}
