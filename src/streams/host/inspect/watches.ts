import type { Activity } from '../../activity.ts';
import { hasCode } from '../../api/api-error.ts';
import { isChangeCause } from '../../cause.ts';
import type { Clock } from '../../clock.ts';
import type { ObjectKey } from '../../objects/object.ts';
import { Lane } from './lane.ts';
import type { ChangeView, WatchProblem, WatchView } from './protocol.ts';

type Opened = Extract<Activity, { type: 'watch-opened' }>;
type Changed = Extract<Activity, { type: 'changed' }>;

interface Problem {
  readonly message: string;
  readonly since: number;
}

interface Watch extends Opened {
  readonly lane: Lane;
  problem?: Problem;
}

interface Change {
  readonly at: number;
  readonly activity: Changed;
  woke?: string[];
}

const REMEMBERED_CHANGES = 2000;

/** The open watches, what is wrong with them, and the latest changes that they delivered. */
export class Watches {
  readonly #clock: Clock;
  readonly #leaseKey: string;
  readonly #open = new Map<string, Watch>();
  readonly #changes: Change[] = [];
  #count = 0;
  #leaseProblem: Problem | undefined;

  constructor(clock: Clock, leaseKey: string) {
    this.#clock = clock;
    this.#leaseKey = leaseKey;
  }

  observe(activity: Activity): void {
    switch (activity.type) {
      case 'watch-opened':
        return void this.#open.set(activity.watch, { ...activity, lane: new Lane() });
      case 'watch-closed':
        return void this.#open.delete(activity.watch);
      case 'watch-alive':
      case 'watch-failed': {
        const watch = this.#open.get(activity.watch);
        // A 410 only means that it lists again.
        const error = 'error' in activity && !hasCode(activity.error, 410) ? activity.error : undefined;
        return void (watch && (watch.problem = error && this.#continued(watch.problem, error)));
      }
      case 'lease-failed':
        return void (this.#leaseProblem = this.#continued(this.#leaseProblem, activity.error));
      case 'changed':
        return this.#onChange(activity);
      case 'passed':
      case 'queued': {
        // A change goes through the pipelines before the next one is read.
        const last = this.#changes[(this.#count - 1) % REMEMBERED_CHANGES];
        const { queue, trigger } = activity;
        if (!last || trigger.backlog || last.woke?.includes(queue)) return;
        const { kind, key } = last.activity;
        if (trigger.causes.some((cause) => isChangeCause(cause) && cause.key === key && cause.kind === kind))
          last.woke = [...(last.woke ?? []), queue];
        return;
      }
      default:
    }
  }

  /** One for each message, as an outage fails every watch alike. */
  problems(isLeading: boolean): WatchProblem[] {
    const failing = [
      ...this.#open.values().map((watch) => ({ name: titleOf(watch), problem: watch.problem })),
      {
        name: `Lease ${this.#leaseKey.replace('/', ' ')}`,
        problem: isLeading ? undefined : this.#leaseProblem,
      },
    ].flatMap(({ name, problem }) => (problem ? { name, ...problem } : []));
    return Array.from(
      Map.groupBy(failing, ({ message }) => message),
      ([message, all]) => ({
        message,
        since: all.reduce((first, { since }) => Math.min(first, since), Infinity),
        watches: [...new Set(all.map(({ name }) => name))].sort(),
      }),
    );
  }

  /** Watches that differ only in what they keep are shown as one. */
  views(since: number): WatchView[] {
    return Map.groupBy(this.#open.values(), titleOf)
      .values()
      .flatMap((same) =>
        same.slice(0, 1).map(({ kind, scope, lane }) => ({
          kind,
          scope,
          isFailing: same.some(({ problem }) => problem),
          changes: lane.since(since),
        })),
      )
      .toArray()
      .sort((a, b) => titleOf(a).localeCompare(titleOf(b)));
  }

  /** Every watched object, some of them more than once. */
  *objects(): Generator<ObjectKey> {
    for (const { kind, keys } of this.#open.values())
      if (kind !== 'Event') for (const key of keys()) yield { kind, key };
  }

  /** Oldest first. */
  changesOf(isAsked: (object: ObjectKey) => boolean): ChangeView[] {
    const own = this.#changes.filter(({ activity }) => isAsked(activity)).sort((a, b) => a.at - b.at);
    return Map.groupBy(own, ({ activity }) => activity.version)
      .values()
      .flatMap((same) =>
        same.slice(0, 1).map(({ at, activity: { change } }) => ({
          at,
          change,
          woke: [...new Set(same.flatMap(({ woke = [] }) => woke))],
        })),
      )
      .toArray();
  }

  #onChange(activity: Changed): void {
    const { kind, key } = activity;
    // Renewals of the Lease, and the Events that this process wrote, are not work.
    if (kind === 'Lease' && key === this.#leaseKey) return void (this.#leaseProblem = undefined);
    if (kind === 'Event') return;
    const at = this.#clock.now();
    this.#open.get(activity.watch)?.lane.add(at, key);
    this.#changes[this.#count++ % REMEMBERED_CHANGES] = { at, activity };
  }

  #continued(earlier: Problem | undefined, { message }: Error): Problem {
    return { message, since: earlier?.since ?? this.#clock.now() };
  }
}

function titleOf({ kind, scope }: Pick<Watch, 'kind' | 'scope'>): string {
  return `${kind} ${scope}`.trimEnd();
}
