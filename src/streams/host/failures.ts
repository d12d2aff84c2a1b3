import { Subject, type Observable } from 'rxjs';
import type { Activity, Warning } from '../activity.ts';
import { ApiError, isTransient } from '../api/api-error.ts';
import { isRepeat, objectOf } from '../cause.ts';
import type { Clock } from '../clock.ts';
import type { QueueStats, Report } from '../control/work.ts';
import { errorSignature, InputError } from '../errors.ts';
import type { ObjectKey } from '../objects/object.ts';

/** Something that is wrong now: the error that a key's last run ended in, or a warning that it gave. */
export interface Failure {
  readonly queue: string;
  readonly key: string;
  /** Absent where the key names no known object, as that of a group does not. */
  readonly object?: ObjectKey;
  readonly reason: string;
  readonly message: string;
  readonly since: number;
  readonly attempts: number;
  readonly willRetry: boolean;
}

interface QueueFailures {
  readonly stats: () => QueueStats;
  readonly failing: Map<string, readonly Failure[]>;
  /** Those of the runs in progress. */
  readonly warnings: Map<string, Warning[]>;
  /** The keys whose last runs threw. */
  readonly streaks: Map<string, { readonly count: number; readonly object?: ObjectKey }>;
}

/** A conflict or a lost connection is usually over by the next run. This many in a row are a failure. */
export const TRANSIENT_ATTEMPTS = 5;
export const MAX_ERROR_LENGTH = 1000;

export function sectionOf(queue: string): string {
  return queue.split('/', 1)[0] ?? '';
}

/** Such as `Ingress shop/web`, or for a key that names no object `alb/targets shop`. */
export function subjectOf({ queue, key, object }: Failure): string {
  return object ? `${object.kind} ${object.key}` : `${queue} ${key}`;
}

export function countObjects(failures: readonly Failure[]): number {
  return new Set(failures.map(subjectOf)).size;
}

/** Keeps each failure for as long as it lasts. Every run of a key replaces the failures of the run before. */
export class Failures {
  readonly #clock: Clock;
  readonly #isLeading: () => boolean;
  readonly #queues = new Map<string, QueueFailures>();
  readonly #changed = new Subject<string>();

  /** Emits the section in which a failure has begun, ended or changed its message. A retry is none of these. */
  readonly changed$: Observable<string> = this.#changed.asObservable();

  constructor(clock: Clock, isLeading: () => boolean = () => true) {
    this.#clock = clock;
    this.#isLeading = isLeading;
  }

  observe(activity: Activity): void {
    switch (activity.type) {
      case 'queue-opened': {
        const { queue, stats } = activity;
        this.#queues.set(queue, { stats, failing: new Map(), warnings: new Map(), streaks: new Map() });
        return;
      }
      case 'queue-closed': {
        const hadFailures = this.#queues.get(activity.queue)?.failing.size;
        this.#queues.delete(activity.queue);
        return void (hadFailures && this.#changed.next(sectionOf(activity.queue)));
      }
      case 'warning':
        return void this.#queues
          .get(activity.queue)
          ?.warnings.getOrInsert(activity.key, [])
          .push(activity.warning);
      case 'finished':
        return this.#onReport(activity.queue, activity.report);
      case 'changed':
        return void (activity.change === 'deleted' && this.#onDeleted(activity));
      default:
    }
  }

  /** A standby leaves out the queues that only the leader runs, because what it knew of them is out of date. */
  list(): Failure[] {
    const isLeading = this.#isLeading();
    return this.#queues
      .values()
      .filter(({ stats }) => isLeading || stats().concurrency > 0)
      .flatMap(({ failing }) => failing.values())
      .flatMap((failures) => failures)
      .toArray();
  }

  bySection(): Map<string, Failure[]> {
    return Map.groupBy(this.list(), ({ queue }) => sectionOf(queue));
  }

  /** Whether every key of a section that was queued has run. */
  isIdle(section: string): boolean {
    return this.#queues
      .entries()
      .filter(([name]) => sectionOf(name) === section)
      .map(([, { stats }]) => stats())
      .every(({ depth, runningMs }) => depth + runningMs.length === 0);
  }

  #onReport(name: string, { key, causes, outcome }: Report): void {
    const queue = this.#queues.get(name);
    if (!queue) return;
    const warnings = queue.warnings.get(key) ?? [];
    queue.warnings.delete(key);
    if (outcome.type === 'aborted') return;

    const error = 'error' in outcome ? outcome.error : undefined;
    const found: (Omit<Warning, 'object'> & Pick<Failure, 'object'>)[] = [...warnings];
    if (error) {
      const last = queue.streaks.get(key);
      const streak = { count: (last?.count ?? 0) + 1, object: objectOf(key, causes) ?? last?.object };
      queue.streaks.set(key, streak);
      if (isTransient(error) && streak.count < TRANSIENT_ATTEMPTS) return;
      const object = (error instanceof InputError && error.object) || streak.object;
      if (!warnings.some(({ message }) => message.includes(error.message)))
        found.push({ object, reason: reasonOf(error), message: error.message });
    } else queue.streaks.delete(key);

    const before = queue.failing.get(key) ?? [];
    if (found.length + before.length === 0) return;
    const earlierOf = Map.groupBy(before, ({ object }) => object?.key);
    const after = found.map(({ object, reason, message: whole }): Failure => {
      const message = whole.slice(0, MAX_ERROR_LENGTH);
      const isSame = (other: Failure): boolean =>
        other.message === message ||
        (isRepeat(causes) && errorSignature(other.message) === errorSignature(message));
      const earlier = earlierOf.get(object?.key)?.find(isSame);
      return {
        queue: name,
        key,
        object,
        reason,
        message: earlier?.message ?? message,
        since: earlier?.since ?? this.#clock.now(),
        attempts: (earlier?.attempts ?? 0) + 1,
        willRetry: outcome.type === 'retry',
      };
    });
    replace(queue, key, after);
    if (after.length !== before.length || after.some(({ attempts }) => attempts === 1))
      this.#changed.next(sectionOf(name));
  }

  /** A pipeline need not wake the key of an object that is gone. */
  #onDeleted({ kind, key }: ObjectKey): void {
    for (const [name, queue] of this.#queues) {
      const before = queue.failing.get(key);
      const after = before?.filter(({ object }) => object?.kind !== kind || object.key !== key);
      if (!after || after.length === before?.length) continue;
      queue.streaks.delete(key);
      replace(queue, key, after);
      this.#changed.next(sectionOf(name));
    }
  }
}

function replace({ failing }: QueueFailures, key: string, failures: readonly Failure[]): void {
  if (failures.length > 0) failing.set(key, failures);
  else failing.delete(key);
}

function reasonOf(error: Error): string {
  return ((error instanceof InputError || error instanceof ApiError) && error.reason) || 'ReconcileFailed';
}
