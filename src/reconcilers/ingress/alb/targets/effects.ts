import {
  asError,
  gone,
  Ingress,
  keyFor,
  Pod,
  requeueAfter,
  timestamp,
  textValue,
  type Collection,
  type Context,
  type LocalCollection,
  type Outcome,
  type Reader,
  type Reconcile,
} from '../../../../streams/index.ts';
import { endpointsOf, findServicePort } from '../../groups/index.ts';
import { accessFor, type Account } from '../aws/account.ts';
import { chunks } from '../aws/api.ts';
import { isWorthAWarning } from '../aws/retry.ts';
import { step, type AwsAccess, type Step } from '../aws/steps.ts';
import { AlbAnnotations } from '../manifests/annotations.ts';
import { serviceView } from '../manifests/lookups.ts';
import type { Watches } from '../watches.ts';
import type { Binding, TargetStatus } from './bindings.ts';
import { isWithin, securityGroupsOf, vpcRanges } from './interfaces.ts';
import {
  asInstance,
  pendingGates,
  instanceOf,
  nodeTargets,
  podTargets,
  readinessOf,
  type Target,
} from './plan.ts';

const TARGETS_PER_CALL = 200;
const HEALTH_POLL_MS = 5000;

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
    const onRegistered = (hasHealthy?: boolean): void => void (status = { isRegistered: true, hasHealthy });
    const { ingress, service, port } = binding;
    const topic = `alb/targets ${service}:${port}`;
    try {
      const access = accessFor(account, context);
      const outcome = await syncTargets(
        binding,
        { watches, account, access, allowed, onRegistered },
        context,
      );
      failingSince.delete(binding);
      await context.events.recovered(Ingress, ingress, {
        topic,
        reason: 'TargetsRegistered',
        message: `The targets of ${service}:${port} are up to date`,
      });
      return outcome;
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

const idOf = ({ id, port }: Target): string => `${id} ${port}`;

interface TargetsRun {
  readonly watches: Watches;
  readonly account: Account;
  readonly access: AwsAccess;
  readonly allowed: WeakMap<Binding, Set<string>>;
  readonly onRegistered: (hasHealthy?: boolean) => void;
}

async function syncTargets(
  binding: Binding,
  run: TargetsRun,
  context: Context,
): Promise<Outcome | undefined> {
  const { arn: TargetGroupArn, name, service, shape } = binding;
  const { watches, account, access } = run;
  const found = await access.query(
    'DescribeTargetHealth',
    { TargetGroupArn },
    (page) => page.TargetHealthDescriptions,
  );
  const present = new Map(
    found
      .filter((each) => each.TargetHealth?.State !== 'draining')
      .map((each) => [`${each.Target?.Id} ${each.Target?.Port}`, each]),
  );
  const wanted = await wantedTargets(binding, watches, context.read, (target) => present.has(idOf(target)));
  const wantedIds = new Set(wanted.map(idOf));
  const fresh = wanted.filter((target) => !present.has(idOf(target)));
  const stale = [...present].flatMap(([id, { Target }]) => (Target && !wantedIds.has(id) ? Target : []));

  // Security groups come first, but a failure there must not leave the addresses of dead pods registered.
  const accessError = await allowTraffic(wanted, binding, run, context.read).then(() => undefined, asError);
  // Without the ranges, addresses inside the VPC can still be registered.
  const ranges =
    shape.TargetType === 'ip' && fresh.length > 0
      ? await account.ranges
          .get('', () => vpcRanges(access.query, account.settings.vpcId))
          .catch(() => undefined)
      : undefined;
  const described = fresh.map(({ id, port }) => ({
    Id: id,
    Port: port,
    AvailabilityZone: ranges && !isWithin(id, ranges) ? 'all' : undefined,
  }));
  const inBatches = (call: 'RegisterTargets' | 'DeregisterTargets', targets: typeof stale): Step[] =>
    chunks(targets, TARGETS_PER_CALL).map((Targets) =>
      step(call, `of ${name}: ${Targets.length}`, { TargetGroupArn, Targets }),
    );
  const hasHealthy = found.some(({ TargetHealth }) => TargetHealth?.State === 'healthy');
  try {
    await access.run(inBatches('RegisterTargets', described));
    run.onRegistered(binding.awaitsHealth && hasHealthy);
  } finally {
    await access.run(inBatches('DeregisterTargets', stale));
  }

  let isWaiting = !!binding.awaitsHealth && !hasHealthy;
  for (const target of wanted) {
    const gates = target.gated ? pendingGates(target.gated, [name, service]) : [];
    if (!target.gated || gates.length === 0) continue;
    if (present.get(idOf(target))?.TargetHealth?.State === 'healthy')
      await setGatesTrue(target.gated, gates, context);
    else isWaiting = true;
  }
  if (accessError) throw accessError;
  return isWaiting ? requeueAfter(HEALTH_POLL_MS) : undefined;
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
  if (binding.shape.TargetType === 'instance') {
    const annotations = new AlbAnnotations([['target-node-labels', binding.nodeLabels]], service.annotations);
    const labels = textValue.pairs.safeParse(annotations.values.get('target-node-labels') ?? '').data;
    const instances = await read.all(watches.nodes, (node) => asInstance(node, labels ?? {}));
    // Labels that cannot be read refuse the Ingress. Meanwhile no node is added, and lost ones still go.
    return port.nodePort
      ? nodeTargets(instances, port.nodePort).filter((each) => labels ?? isRegistered(each))
      : [];
  }
  const endpoints = await endpointsOf(read, watches, key, port);
  const candidates = endpoints
    .filter(({ pod, addressType }) => pod && addressType.toLowerCase() === binding.shape.IpAddressType)
    .map(async (endpoint) => ({
      endpoint,
      pod: await read.get(watches.pods, keyFor({ namespace, name: endpoint.pod ?? '' }), withoutVersion),
      nodeReadiness: endpoint.isReady
        ? undefined
        : await read.get(watches.nodes, endpoint.node ?? '', readinessOf),
    }));
  return podTargets(await Promise.all(candidates));
}

function withoutVersion(pod: Pod): Pod {
  return { ...pod, metadata: { ...pod.metadata, resourceVersion: undefined } };
}

async function allowTraffic(
  targets: readonly Target[],
  binding: Binding,
  { watches: { nodes }, account, access, allowed }: TargetsRun,
  read: Reader,
): Promise<void> {
  const { source, healthPort, shape } = binding;
  const blocked = targets.filter((target) => !allowed.get(binding)?.has(idOf(target)));
  if (!source || blocked.length === 0) return;
  const hosts = blocked.map(async ({ id, node = '' }) =>
    shape.TargetType === 'instance'
      ? { instance: id }
      : { address: id, instance: await read.get(nodes, node, instanceOf) },
  );
  const { ids, error } = await securityGroupsOf(access.query, await Promise.all(hosts), account.settings);
  const ports = [...new Set(blocked.map(({ port }) => port)), ...(healthPort ? [healthPort] : [])];
  for (const id of ids) await account.backendSg.open(source, id, ports, access);
  if (error) throw error;
  if (!access.isDryRun) allowed.set(binding, new Set(targets.map(idOf)));
}

async function setGatesTrue(pod: Pod, gates: readonly string[], { write, clock }: Context): Promise<void> {
  const conditions = gates.map((type) => ({
    type,
    status: 'True',
    reason: null,
    message: null,
    lastTransitionTime: timestamp(clock.now()),
  }));
  const body = { metadata: { uid: pod.metadata.uid }, status: { conditions } };
  await write.request(Pod, pod, { subresource: 'status', patchType: 'strategic', body });
}
