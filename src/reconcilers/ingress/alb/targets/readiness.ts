import type { Cutover } from '../plan/cutover.ts';
import type { StackRun } from '../stack-run.ts';
import { ownerKindOf } from './bindings.ts';
import { isHealthy, targetHealthOf } from './sync.ts';

export interface Waiting<T> {
  readonly held: readonly T[];
  /** The ARNs that lack only a healthy target. */
  readonly awaitingHealth: ReadonlySet<string>;
  /** The milliseconds until the first of those has had its time. */
  readonly timeLeftMs: number;
}

/**
 * The cutovers that must wait. A target group is ready once its targets are registered and, if the old ones have
 * a healthy target, once it has one too or `healthWait` has passed. A change of its status wakes the stack.
 */
export async function waitingAmong<T extends Cutover>(
  cutovers: readonly T[],
  createdIds: ReadonlyMap<string, string>,
  { account, access, bindings, statuses, state: { waitingSince }, context }: StackRun,
): Promise<Waiting<T>> {
  const { read, clock, events } = context;
  const answers = new Map<string, Promise<boolean>>();
  const hasHealthy = (arn: string): Promise<boolean> =>
    answers.getOrInsertComputed(arn, async () =>
      (await targetHealthOf(access.query, arn)).values().some(isHealthy),
    );
  const [held, awaitingHealth, unhealthy] = [new Set<T>(), new Set<string>(), new Set<string>()];
  let timeLeftMs = Infinity;

  for (const cutover of cutovers) {
    for (const arn of cutover.to.map((id) => createdIds.get(id) ?? id)) {
      // A target group that a manifest names by ARN has no binding: its targets are someone else's.
      const binding = read.input(bindings).get(arn);
      if (!binding) continue;
      if (!(await read.get(statuses, arn))?.isRegistered) {
        held.add(cutover);
        continue;
      }
      if (!cutover.canCheckHealth || !(await Promise.all(cutover.from.map(hasHealthy))).includes(true))
        continue;
      if (await hasHealthy(arn)) continue;
      unhealthy.add(arn);
      const leftMs =
        waitingSince.getOrInsert(arn, clock.elapsed()) + account.settings.healthWait - clock.elapsed();
      if (leftMs > 0) {
        held.add(cutover);
        awaitingHealth.add(arn);
        timeLeftMs = Math.min(timeLeftMs, leftMs);
      } else {
        const backend = `${binding.service}:${binding.port}`;
        const message = `${backend} had no healthy target within healthWait, and gets its traffic regardless`;
        const topic = `alb/health ${backend}`;
        await events.failing(ownerKindOf(binding), binding.owner, {
          topic,
          reason: 'NoHealthyTargets',
          message,
        });
      }
    }
  }
  for (const arn of waitingSince.keys()) if (!unhealthy.has(arn)) waitingSince.delete(arn);
  return { held: [...held], awaitingHealth, timeLeftMs };
}
