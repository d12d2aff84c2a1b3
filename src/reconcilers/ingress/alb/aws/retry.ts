import { setTimeout as sleep } from 'node:timers/promises';
import { asError, isTransient } from '../../../../streams/index.ts';
import type { Aws } from './api.ts';

/** AWS does not find a resource. Names in manifests are looked up before any write, so this is one of our own. */
const LAG =
  /^((LoadBalancer|Listener|Rule|TargetGroup)NotFound|InvalidSecurityGroup|InvalidGroup(Id)?\.NotFound|WAFUnavailableEntity|InvalidResourceException)/;
const THROTTLED = /^(Throttl|RequestLimitExceeded|TooManyRequests)/;
const IN_USE = /^(ResourceInUse|DependencyViolation)/;
/** The plan rested on a read that lacked a recent write. */
const STALE_READ =
  /^(PriorityInUse|DuplicateListener|InvalidGroup\.Duplicate|InvalidPermission\.(Duplicate|NotFound))/;
/** For these, "not found" is an answer that waiting does not change. */
const EXPECTS_NOT_FOUND = /^(Delete|DescribeTags|DescribeTargetGroups)/;
const WARN_AFTER_MS = 120_000;
const LAG_DELAYS_MS = [250, 500, 1000, 2000, 4000];

/** AWS does not list something that it has just created. */
export class NotListedError extends Error {}

/** Whether a failure is one that passes by itself, and is nobody's fault. */
export function isAwsBusy(thrown: unknown): boolean {
  const error = asError(thrown);
  const { name } = error.cause ? asError(error.cause) : error;
  return (
    error instanceof NotListedError || [LAG, THROTTLED, IN_USE, STALE_READ].some((each) => each.test(name))
  );
}

/** A busy AWS is worth one only once that has lasted. */
export function isWorthAWarning(error: unknown, lastedMs: number): boolean {
  return isAwsBusy(error) ? lastedMs >= WARN_AFTER_MS : !isTransient(error);
}

/** Repeats a call that names a resource which AWS has not yet caught up with. The SDK repeats throttled ones. */
export function withLagRetries(aws: Aws, delaysMs: readonly number[] = LAG_DELAYS_MS): Aws {
  return async (call, input, signal) => {
    for (const delay of EXPECTS_NOT_FOUND.test(call) ? [] : delaysMs) {
      try {
        return await aws(call, input, signal);
      } catch (error) {
        if (!LAG.test(asError(error).name)) throw error;
      }
      await sleep(delay, undefined, { signal });
    }
    return aws(call, input, signal);
  };
}
