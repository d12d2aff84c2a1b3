import { crc32 } from 'node:zlib';
import { isChangeCause, type Cause } from '../cause.ts';
import type { Clock } from '../clock.ts';
import { stringifyJson } from '../objects/large-integers.ts';

/** How many repeats in a row make a loop. */
const REPEATS = 10;
/** The pause for each write of a looping key. */
const PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 20_000;
/** A key is forgotten after one to two such spans without a run, or sooner if this many others run. */
const GENERATION_MS = 30_000;
const KEYS_PER_GENERATION = 10_000;
const WRITES_PER_KEY = 32;

/** Checksums, so that no content is kept. */
interface PastWrite {
  readonly target: number;
  readonly body: number;
  /** The target and the fields without their values. Only for runs that their own writes caused. */
  readonly shape: number;
  readonly version: string | undefined;
  /** How many writes in a row before it had the same target and body. */
  readonly restores: number;
}

interface KeyHistory {
  writes: readonly PastWrite[];
  /** Runs in a row that only the key's own writes caused, and that wrote no new object or field. */
  selfCausedRuns: number;
  isFighting: boolean;
}

/**
 * Finds the keys that write without end: those that keep restoring what another manager keeps changing, and those
 * that their own writes keep waking.
 */
export class WriteLoops {
  readonly #clock: Clock;
  #recent = new Map<string, KeyHistory | undefined>();
  #older = new Map<string, KeyHistory | undefined>();
  #startedAt = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Undefined for a key's first run in a while. Most keys run once, and so cost only their name. */
  forRun(key: string, causes: readonly Cause[]): RunLoops | undefined {
    const age = this.#clock.elapsed() - this.#startedAt;
    if (age > GENERATION_MS || this.#recent.size >= KEYS_PER_GENERATION) {
      this.#older = age > 2 * GENERATION_MS ? new Map<string, KeyHistory | undefined>() : this.#recent;
      [this.#recent, this.#startedAt] = [new Map<string, KeyHistory | undefined>(), this.#clock.elapsed()];
    }
    const isKnown = this.#recent.has(key) || this.#older.has(key);
    const history = isKnown
      ? (this.#recent.get(key) ??
        this.#older.get(key) ?? { writes: [], selfCausedRuns: 0, isFighting: false })
      : undefined;
    this.#recent.set(key, history);
    return history && new RunLoops(history, causes);
  }
}

/** One write on its way, as `RunLoops` judges it. */
export interface LoopCheck {
  /** It would be one restore too many. The writer should find out what changed the object, and tell `done`. */
  readonly suspectsFight: boolean;
  /** Call if the write changed the object. Returns true if that makes it a loop of the key's own making. */
  done(version: string | undefined, isFight?: boolean): boolean;
}

/** One run's part in its key's history. */
export class RunLoops {
  readonly #history: KeyHistory;
  readonly #isSelfCaused: boolean;
  #attempts = 0;
  #hasRepeated = false;
  #hasProgressed = false;
  #hasRestored = false;

  constructor(history: KeyHistory, causes: readonly Cause[]) {
    const isOwn = (version: string): boolean => history.writes.some((write) => write.version === version);
    this.#history = history;
    this.#isSelfCaused =
      causes.length > 0 && causes.every((cause) => isChangeCause(cause) && cause.versions?.every(isOwn));
    if (!this.#isSelfCaused) history.selfCausedRuns = 0;
  }

  /** `body` is what is sent, without preconditions. Undefined: one that cannot restore anything. */
  check(targetName: string, body: unknown): LoopCheck {
    const history = this.#history;
    const target = checksum(targetName);
    const sent = body === undefined ? undefined : checksum(stringifyJson(body));
    const last = history.writes.findLast((write) => write.target === target);
    const restores = last && last.body === sent ? last.restores + 1 : 0;
    const suspectsFight = restores >= REPEATS && !history.isFighting;
    this.#attempts++;
    return {
      suspectsFight,
      done: (version, isFight = false) => {
        // The server gives no new version for a write that changes nothing.
        if (version !== undefined && version === last?.version) return false;
        const shape = this.#isSelfCaused ? checksum(targetName + shapeOf(body)) : 0;
        const isRepeat = this.#isSelfCaused && history.writes.some((write) => write.shape === shape);
        const write = {
          target,
          body: sent ?? 0,
          shape,
          version,
          restores: suspectsFight && !isFight ? 0 : restores,
        };
        history.writes = history.writes.slice(1 - WRITES_PER_KEY).concat(write);
        history.isFighting ||= isFight;
        this.#hasRestored ||= write.restores >= REPEATS;
        if (!isRepeat) this.#hasProgressed = true;
        const isFirstRepeat = isRepeat && !this.#hasRepeated;
        this.#hasRepeated ||= isRepeat;
        return isFirstRepeat && !this.#hasProgressed && history.selfCausedRuns + 1 === REPEATS;
      },
    };
  }

  /** Call once, when the run has ended. Returns how long the key must pause. */
  end(): number {
    const history = this.#history;
    if (this.#hasProgressed) history.selfCausedRuns = 0;
    else if (this.#hasRepeated) history.selfCausedRuns++;
    if (this.#hasProgressed || this.#hasRepeated) history.isFighting &&= this.#hasRestored;
    const isLooping = history.isFighting || history.selfCausedRuns >= REPEATS;
    return isLooping ? Math.min(this.#attempts * PAUSE_MS, LONGEST_PAUSE_MS) : 0;
  }
}

/** 30 bits, which V8 stores without an allocation. */
function checksum(text: string): number {
  return crc32(text) >>> 2;
}

/** A counter or a time stamp keeps the shape, and a new field or a longer list changes it. */
function shapeOf(body: unknown): string {
  if (Array.isArray(body)) return `[${body.map(shapeOf).join()}]`;
  if (typeof body !== 'object' || body === null) return '';
  return `{${Object.entries(body)
    .map(([field, value]) => field + shapeOf(value))
    .join()}}`;
}
