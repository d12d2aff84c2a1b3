import type { Activity, Warning, WriteRecord } from '../../activity.ts';
import { describeCause, isChangeCause, isRepeat, objectOf } from '../../cause.ts';
import type { Clock } from '../../clock.ts';
import type { Report } from '../../control/work.ts';
import { errorSignature } from '../../errors.ts';
import type { ObjectKey } from '../../objects/object.ts';
import { MAX_ERROR_LENGTH } from '../failures.ts';
import type { RunView } from './protocol.ts';

/** What is known of a run before it ends. */
interface Progress extends Pick<RunView, 'debounce' | 'waitedMs'> {
  writes: WriteRecord[];
  moreWrites: number;
  warnings?: Warning[];
}

export interface PastRun
  extends Progress, Pick<RunView, 'at' | 'durationMs' | 'outcome' | 'error'>, Pick<Report, 'causes'> {
  repeats: number;
  lastAt: number;
}

export interface KeyHistory {
  readonly queue: string;
  readonly key: string;
  /** Oldest first. */
  runs: PastRun[];
  /** The triggers that a debounce holds now, and then those that it has let go. */
  held?: { readonly since: number; triggers: number };
  released?: RunView['debounce'];
}

const KEYS_PER_GENERATION = 2500;
const RUNS_PER_KEY = 8;
const WRITES_PER_RUN = 20;
const SKIPPED_PER_RUN = 5;
const WARNINGS_PER_RUN = 20;

/** The recent runs of the keys that ran most recently. It holds names and messages, and no object data. */
export class History {
  readonly #clock: Clock;
  readonly #running = new Map<string, Progress>();
  // When the recent generation is full it becomes the older one, which bounds memory at no cost per run.
  #recent = new Map<string, KeyHistory>();
  #older = new Map<string, KeyHistory>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Returns the run, if the activity is the end of one. */
  observe(activity: Activity): PastRun | void {
    switch (activity.type) {
      case 'passed': {
        const history = this.#of(activity.queue, activity.trigger.key);
        return void (history.held ??= { since: this.#clock.now(), triggers: 0 }).triggers++;
      }
      case 'queued': {
        const history = this.get(activity.queue, activity.trigger.key);
        if (!history?.held) return;
        const triggers = history.held.triggers + (history.released?.triggers ?? 0);
        history.released = { triggers, ms: history.released?.ms ?? this.#clock.now() - history.held.since };
        return void (history.held = undefined);
      }
      case 'started': {
        const { queue, key, waitedMs } = activity;
        const history = this.get(queue, key);
        this.#running.set(idOf(queue, key), {
          waitedMs,
          debounce: history?.released,
          writes: [],
          moreWrites: 0,
        });
        return void (history?.released && (history.released = undefined));
      }
      case 'write':
        return addWrite(this.#running.get(idOf(activity.queue, activity.key)), activity.write);
      case 'warning': {
        const progress = this.#running.get(idOf(activity.queue, activity.key));
        if (progress && (progress.warnings ??= []).length < WARNINGS_PER_RUN)
          progress.warnings.push({ ...activity.warning, message: clip(activity.warning.message) });
        return;
      }
      case 'finished':
        return this.#finish(activity.queue, activity.report);
      default:
    }
  }

  get(queue: string, key: string): KeyHistory | undefined {
    const id = idOf(queue, key);
    return this.#recent.get(id) ?? this.#older.get(id);
  }

  all(): KeyHistory[] {
    return [...new Map([...this.#older, ...this.#recent]).values()].filter(({ runs }) => runs.length > 0);
  }

  /** The keys that an object has woken, or whose runs wrote it or warned of it. */
  involving(isAsked: (object: ObjectKey) => boolean): KeyHistory[] {
    const involves = ({ causes, writes, warnings = [] }: PastRun): boolean =>
      causes.some((cause) => isChangeCause(cause) && isAsked(cause)) ||
      [...writes, ...warnings].some(({ object }) => object && isAsked(object));
    return this.all().filter(({ runs }) => runs.some(involves));
  }

  #finish(queue: string, { key, causes, outcome, durationMs }: Report): PastRun {
    const id = idOf(queue, key);
    const { writes = [], moreWrites = 0, waitedMs = 0, debounce, warnings } = this.#running.get(id) ?? {};
    this.#running.delete(id);
    const at = this.#clock.now();
    const error = 'error' in outcome ? clip(outcome.error.message) : undefined;
    const run = {
      at,
      lastAt: at,
      repeats: 0,
      causes,
      debounce,
      waitedMs,
      durationMs,
      writes,
      moreWrites,
      warnings,
      outcome: outcome.type,
      error,
    };
    const history = this.#of(queue, key);
    const last = history.runs.at(-1);
    if (last && repeats(last, run)) fold(last, run);
    else history.runs = trimmed([...history.runs, run]);
    return run;
  }

  #of(queue: string, key: string): KeyHistory {
    const id = idOf(queue, key);
    let history = this.#recent.get(id);
    if (!history) {
      history = this.#older.get(id) ?? { queue, key, runs: [] };
      if (this.#recent.size >= KEYS_PER_GENERATION)
        [this.#older, this.#recent] = [this.#recent, new Map<string, KeyHistory>()];
      this.#recent.set(id, history);
    }
    return history;
  }
}

export function hasFailed({ error, warnings }: PastRun): boolean {
  return error !== undefined || warnings !== undefined;
}

export function isIdle({ writes }: PastRun): boolean {
  return writes.every(({ result }) => result === 'skipped');
}

/** The object that a key names, if it names one. */
export function ownObject({ key, runs }: KeyHistory): ObjectKey | undefined {
  return runs
    .values()
    .map(({ causes }) => objectOf(key, causes))
    .find(Boolean);
}

export function runViews({ queue, key, runs }: KeyHistory): RunView[] {
  return runs.map(({ causes, writes, warnings = [], ...run }) => ({
    ...run,
    queue,
    key,
    causes: causes.map((cause) => ({
      text: describeCause(cause),
      object: isChangeCause(cause) ? { kind: cause.kind, key: cause.key } : undefined,
    })),
    writes: writes.map(({ verb, target, result, error }) => ({
      what: verb === 'effect' ? target : `${verb} ${target}`,
      result,
      error,
    })),
    warnings: warnings.map(({ object, ...said }) => ({ ...said, object: `${object.kind} ${object.key}` })),
  }));
}

function idOf(queue: string, key: string): string {
  return `${queue} ${key}`;
}

function clip(message: string): string {
  return message.slice(0, MAX_ERROR_LENGTH);
}

function addWrite(progress: Progress | undefined, write: WriteRecord): void {
  // The warning that an Event carries is kept instead.
  if (!progress || (write.object?.kind === 'Event' && write.error === undefined)) return;
  // Skipped writes leave room for real ones, and those leave room for the one that went wrong.
  const limit = write.result === 'skipped' ? SKIPPED_PER_RUN : WRITES_PER_RUN + (write.error ? 5 : 0);
  if (progress.writes.length >= limit) progress.moreWrites++;
  // A new array of the exact size, because `push` would reserve room for 16 more in each of thousands of runs.
  else progress.writes = progress.writes.concat(write.error ? { ...write, error: clip(write.error) } : write);
}

/** A retry that fails as the run before did, or a timer that again finds nothing to do. */
function repeats(last: PastRun, run: PastRun): boolean {
  if (!isRepeat(run.causes) || last.outcome !== run.outcome) return false;
  const signature = ({ error = '', warnings = [] }: PastRun): string =>
    errorSignature([error, ...warnings.map(({ message }) => message)].join('\n'));
  if (signature(last) !== signature(run)) return false;
  return hasFailed(run) || (isRepeat(last.causes) && isIdle(last) && isIdle(run));
}

function fold(last: PastRun, { at, writes }: PastRun): void {
  last.repeats++;
  last.lastAt = at;
  for (const write of writes) {
    const isKnown = last.writes.some(
      ({ target, result }) => target === write.target && result === write.result,
    );
    if (!isKnown && last.writes.length < WRITES_PER_RUN) addWrite(last, write);
  }
}

/** The oldest run names what the key stands for. The last success and the failure after it tell what went wrong. */
function trimmed(runs: PastRun[]): PastRun[] {
  if (runs.length <= RUNS_PER_KEY) return runs;
  const lastSuccess = runs.findLastIndex((run) => !hasFailed(run) && run.outcome !== 'aborted');
  const kept = [0, lastSuccess, lastSuccess + 1];
  return runs.toSpliced(
    runs.findIndex((_, position) => !kept.includes(position)),
    1,
  );
}
