import {
  asError,
  gone,
  requeueAfter,
  Service,
  type Context,
  type Reader,
  type Reconcile,
} from '../../../../streams/index.ts';
import { accessFor, type Account } from '../aws/account.ts';
import { permissionKey } from '../aws/permissions.ts';
import { isWorthAWarning } from '../aws/retry.ts';
import type { AwsAccess } from '../aws/steps.ts';
import { serviceGate } from '../gates/siblings.ts';
import { transportsOf, type Permission } from '../model.ts';
import type { Shared } from '../stack-run.ts';
import type { Watches } from '../watches.ts';
import { ownerKindOf, type Binding, type TargetStatus } from './bindings.ts';
import { securityGroupsOf } from './interfaces.ts';
import { idOf, type Target } from './plan.ts';
import { authorizeOnTargets, descriptionOf, howToAllow, mayOpenPorts, permissionsFrom } from './rules.ts';
import { HEALTH_POLL_MS, syncTargets, type TargetSync } from './sync.ts';
import { boundTargets, hostsOf } from './wanted.ts';

/** Reconciles the targets of one target group, keyed by its ARN. It never touches a rule. */
export function reconcileTargets(shared: Shared): Reconcile {
  const { bindings, statuses, watches, account } = shared;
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
    const { owner, service, port } = binding;
    const topic = `alb/targets ${service}:${port}`;
    try {
      const access = accessFor(account, context);
      const sync: TargetSync = {
        arn,
        name: binding.name,
        targetType: binding.shape.TargetType,
        vpcId: binding.vpcId,
        gate: binding.name,
        service: serviceGate(
          { namespace: owner.metadata.namespace, name: service, exceptArn: arn },
          shared,
          access,
          context,
        ),
        wanted: (isRegistered) => boundTargets(binding, watches, context.read, isRegistered),
        allow: async (targets) => {
          const closed = await allowTraffic(
            targets,
            binding,
            { watches, account, access, allowed },
            context.read,
          );
          if (binding.targetRules) await reportClosed(closed, binding, context);
        },
        onRegistered: (hasHealthy) =>
          void (status = { isRegistered: true, hasHealthy: binding.awaitsHealth && hasHealthy }),
      };
      const hasClosedGates = await syncTargets(sync, account, access, context);
      failingSince.delete(binding);
      await context.events.recovered(ownerKindOf(binding), owner, {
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
        await context.events.failing(ownerKindOf(binding), owner, {
          topic,
          reason: 'FailedRegisterTargets',
          message,
        });
      throw error;
    } finally {
      // A failed run reports too, or one broken target group would hold up its whole stack.
      report({ ...status, targetRules: binding.targetRules });
    }
  };
}

interface TargetsRun {
  readonly watches: Watches;
  readonly account: Account;
  readonly access: AwsAccess;
  readonly allowed: WeakMap<Binding, Set<string>>;
}

/** Returns the permissions that stay closed, because the Service has no right to open them. */
async function allowTraffic(
  targets: readonly Target[],
  binding: Binding,
  { watches, account, access, allowed }: TargetsRun,
  read: Reader,
): Promise<Permission[]> {
  const { source, targetRules = [], healthPort, shape, stack } = binding;
  const blocked = targets.filter((target) => !allowed.get(binding)?.has(idOf(target)));
  if ((!source && targetRules.length === 0) || blocked.length === 0) return [];
  const hosts = await hostsOf(blocked, shape.TargetType, watches, read);
  const { ids, error } = await securityGroupsOf(access.query, hosts, account.settings);
  const ports = [...new Set(blocked.map(({ port }) => port))];
  // Health checks use TCP, whatever the traffic does.
  for (const protocol of new Set(['tcp', ...transportsOf(shape.Protocol)])) {
    const traffic = transportsOf(shape.Protocol).includes(protocol) ? ports : [];
    const needed = [...traffic, ...(protocol === 'udp' ? [] : healthPort ? [healthPort] : ports)];
    if (source) for (const id of ids) await account.backendSg.open({ source, protocol }, id, needed, access);
  }
  const owner = { description: descriptionOf(stack), mayOpen: mayOpenPorts(stack, account.settings) };
  const closed = await authorizeOnTargets(ids, permissionsFrom(targetRules, ports), owner, access);
  if (error) throw error;
  if (!access.isDryRun && closed.length === 0) allowed.set(binding, new Set(targets.map(idOf)));
  return closed;
}

function reportClosed(
  closed: readonly Permission[],
  { owner, port, stack }: Binding,
  { events }: Context,
): Promise<void> {
  const topic = `alb/closed ${port}`;
  if (closed.length === 0)
    return events.recovered(Service, owner, {
      topic,
      reason: 'PortsOpen',
      message: `The targets of port ${port} are open to its clients`,
    });
  const message = `Weir does not open ${closed.map(permissionKey).join(', ')}: this load balancer has no security groups, so that would open it on every node. ${howToAllow(stack)}`;
  return events.failing(Service, owner, { topic, reason: 'PortsNotOpened', message });
}
