import type { Activity, WriteRecord } from '../../activity.ts';
import { describeCause, isChangeCause } from '../../cause.ts';
import type { Clock } from '../../clock.ts';
import type { Report } from '../../control/work.ts';
import type { ObjectKey } from '../../objects/object.ts';

export interface PastRun {
  readonly at: number;
  readonly queue: string;
  readonly key: string;
  readonly causes: readonly string[];
  readonly outcome: string;
  readonly durationMs: number;
  readonly writes: readonly string[];
}

interface StoredRun extends Omit<PastRun, 'causes' | 'writes'>, Pick<Report, 'causes'> {
  readonly writes: readonly WriteRecord[];
}

interface KeyHistory {
  /** The oldest, which names what the key stands for, and the latest few. */
  readonly runs: StoredRun[];
  writes: WriteRecord[];
}

const KEYS_PER_GENERATION = 1000;
const RUNS_PER_KEY = 8;
const WRITES_PER_RUN = 20;

/** The recent runs of the keys that ran most recently. It holds names and messages, and no object data. */
export class History {
  readonly #clock: Clock;
  // When the recent generation is full it becomes the older one, which bounds memory at no cost per run.
  #recent = new Map<string, KeyHistory>();
  #older = new Map<string, KeyHistory>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  observe(activity: Activity): void {
    if (activity.type === 'write' && activity.write.result !== 'skipped') {
      const { writes } = this.#of(activity.queue, activity.key);
      if (writes.length <= WRITES_PER_RUN) writes.push(activity.write);
    } else if (activity.type === 'finished') {
      const { queue, report } = activity;
      const { key, causes, outcome, durationMs } = report;
      const history = this.#of(queue, key);
      const said =
        'error' in outcome ? `${outcome.type}: ${outcome.error.message.slice(0, 500)}` : outcome.type;
      history.runs.push({
        at: this.#clock.now(),
        queue,
        key,
        causes,
        outcome: said,
        durationMs,
        writes: history.writes,
      });
      history.writes = [];
      if (history.runs.length > RUNS_PER_KEY) history.runs.splice(1, 1);
    }
  }

  /** The runs of every key that an object has woken or been written by, oldest first. */
  about(kind: string, name: string): PastRun[] {
    const isAsked = (object?: ObjectKey): boolean =>
      !!object && isKind(object.kind, kind) && isNamed(object.key, name);
    const involves = ({ causes, writes }: StoredRun): boolean =>
      causes.filter(isChangeCause).some(isAsked) || writes.some(({ object }) => isAsked(object));
    return [...new Map([...this.#older, ...this.#recent]).values()]
      .filter(({ runs }) => runs.some(involves))
      .flatMap(({ runs }) => runs)
      .sort((a, b) => a.at - b.at)
      .map((run) => ({
        ...run,
        causes: run.causes.map(describeCause),
        writes: run.writes.map(describeWrite),
      }));
  }

  #of(queue: string, key: string): KeyHistory {
    const id = `${queue} ${key}`;
    let history = this.#recent.get(id);
    if (!history) {
      history = this.#older.get(id) ?? { runs: [], writes: [] };
      if (this.#recent.size >= KEYS_PER_GENERATION)
        [this.#older, this.#recent] = [this.#recent, new Map<string, KeyHistory>()];
      this.#recent.set(id, history);
    }
    return history;
  }
}

function describeWrite({ verb, target, result }: WriteRecord, position: number): string {
  if (position === WRITES_PER_RUN) return 'and more';
  return `${result === 'dry-run' ? 'would ' : ''}${verb === 'effect' ? '' : `${verb} `}${target}`;
}

/** In any case, singular or plural, as kubectl takes it. */
function isKind(word: string, asked: string): boolean {
  const kind = word.toLowerCase();
  return [kind, `${kind}s`, `${kind}es`, kind.replace(/y$/, 'ies')].includes(asked.toLowerCase());
}

/** A bare name matches in any namespace. */
function isNamed(key: string, asked: string): boolean {
  return key === asked || (!asked.includes('/') && key.endsWith(`/${asked}`));
}
