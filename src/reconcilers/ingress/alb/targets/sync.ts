import { asError, Pod, timestamp, type Context } from '../../../../streams/index.ts';
import type { Account } from '../aws/account.ts';
import { chunks } from '../aws/api.ts';
import { step, type AwsAccess, type Step } from '../aws/steps.ts';
import { isWithin, vpcRanges } from './interfaces.ts';
import { idOf, pendingGates, type Target } from './plan.ts';

const TARGETS_PER_CALL = 200;
export const HEALTH_POLL_MS = 5000;

/** A target group, and how to fill it. */
export interface TargetSync {
  readonly arn: string;
  readonly name: string;
  readonly targetType: string;
  /** What may follow the prefix of a readiness gate for it. */
  readonly gateNames: readonly string[];
  readonly wanted: (isRegistered: (target: Target) => boolean) => Promise<Target[]>;
  /** Opens the security groups of the targets. */
  readonly allow: (targets: readonly Target[]) => Promise<void>;
  readonly onRegistered?: (hasHealthy: boolean) => void;
}

/** Registers and deregisters targets, and opens pods' gates. Returns whether a gate still waits for health. */
export async function syncTargets(
  sync: TargetSync,
  account: Account,
  access: AwsAccess,
  context: Context,
): Promise<boolean> {
  const { arn: TargetGroupArn, name } = sync;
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
  const wanted = await sync.wanted((target) => present.has(idOf(target)));
  const wantedIds = new Set(wanted.map(idOf));
  const fresh = wanted.filter((target) => !present.has(idOf(target)));
  const stale = [...present].flatMap(([id, { Target }]) => (Target && !wantedIds.has(id) ? Target : []));

  // Security groups come first, but a failure there must not leave the addresses of dead pods registered.
  const accessError = await sync.allow(wanted).then(() => undefined, asError);
  // Without the ranges, addresses inside the VPC can still be registered.
  const ranges =
    sync.targetType === 'ip' && fresh.length > 0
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
  try {
    await access.run(inBatches('RegisterTargets', described));
    sync.onRegistered?.(found.some(({ TargetHealth }) => TargetHealth?.State === 'healthy'));
  } finally {
    await access.run(inBatches('DeregisterTargets', stale));
  }

  let isWaiting = false;
  for (const target of wanted) {
    const gates = target.gated ? pendingGates(target.gated, sync.gateNames) : [];
    if (!target.gated || gates.length === 0) continue;
    if (present.get(idOf(target))?.TargetHealth?.State === 'healthy')
      await setGatesTrue(target.gated, gates, context);
    else isWaiting = true;
  }
  if (accessError) throw accessError;
  return isWaiting;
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
