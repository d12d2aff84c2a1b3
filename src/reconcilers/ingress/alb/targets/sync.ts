import type { TargetHealthDescription } from '@aws-sdk/client-elastic-load-balancing-v2';
import { asError, type Context, type Pod } from '../../../../streams/index.ts';
import type { Account } from '../aws/account.ts';
import { chunks, type Query } from '../aws/api.ts';
import { step, type AwsAccess, type Step } from '../aws/steps.ts';
import { isWithin } from '../cidrs.ts';
import { openGates, pendingGates } from '../gates/conditions.ts';
import { idOf, type Target } from './plan.ts';

const TARGETS_PER_CALL = 200;
export const HEALTH_POLL_MS = 5000;

/** A target group, and how to fill it. */
export interface TargetSync {
  readonly arn: string;
  readonly name: string;
  readonly targetType: string;
  readonly vpcId?: string;
  /** The name of the readiness gate that stands for it alone. */
  readonly gate?: string;
  /** A gate that is named after its Service stands for all the target groups of that Service. */
  readonly service?: { readonly name: string; readonly isHealthyElsewhere: (pod: Pod) => Promise<boolean> };
  readonly wanted: (isRegistered: (target: Target) => boolean) => Promise<Target[]>;
  /** Opens the security groups of the targets. */
  readonly allow: (targets: readonly Target[]) => Promise<void>;
  readonly onRegistered?: (hasHealthy: boolean) => void;
}

/** The targets that are registered and not draining, by their ids. */
export async function targetHealthOf(
  query: Query,
  TargetGroupArn: string,
): Promise<Map<string, TargetHealthDescription>> {
  const found = await query(
    'DescribeTargetHealth',
    { TargetGroupArn },
    (page) => page.TargetHealthDescriptions,
  );
  return new Map(
    found
      .filter((each) => !each.TargetHealth?.State?.endsWith('draining'))
      .map((each) => [`${each.Target?.Id} ${each.Target?.Port}`, each]),
  );
}

export function isHealthy(target: TargetHealthDescription | undefined): boolean {
  return target?.TargetHealth?.State === 'healthy';
}

/** Registers and deregisters targets, and opens pods' gates. Returns whether a gate still waits for health. */
export async function syncTargets(
  sync: TargetSync,
  account: Account,
  access: AwsAccess,
  context: Context,
): Promise<boolean> {
  const { arn: TargetGroupArn, name } = sync;
  const present = await targetHealthOf(access.query, TargetGroupArn);
  const wanted = await sync.wanted((target) => present.has(idOf(target)));
  const wantedIds = new Set(wanted.map(idOf));
  const fresh = wanted.filter((target) => !present.has(idOf(target)));
  const stale = [...present].flatMap(([id, { Target }]) => (Target && !wantedIds.has(id) ? Target : []));

  // Security groups come first, but a failure there must not leave the addresses of dead pods registered.
  const accessError = await sync.allow(wanted).then(() => undefined, asError);
  // Without the ranges, addresses inside the VPC can still be registered.
  const ranges =
    sync.targetType === 'ip' && fresh.length > 0
      ? await account
          .finder(access.query)
          .vpcRanges(sync.vpcId)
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
    sync.onRegistered?.(present.values().some(isHealthy));
  } finally {
    await access.run(inBatches('DeregisterTargets', stale));
  }

  let isWaiting = false;
  for (const { gated: pod, ...target } of wanted) {
    const pending = pod
      ? pendingGates(pod).filter((gate) => gate === sync.gate || gate === sync.service?.name)
      : [];
    if (!pod || pending.length === 0) continue;
    const passed = [];
    for (const gate of isHealthy(present.get(idOf(target))) ? pending : [])
      if (gate !== sync.service?.name || (await sync.service.isHealthyElsewhere(pod))) passed.push(gate);
    await openGates(pod, passed, context);
    isWaiting ||= passed.length < pending.length;
  }
  if (accessError) throw accessError;
  return isWaiting;
}
