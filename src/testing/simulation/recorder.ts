import type { Logger } from 'pino';
import type { Activity } from '../../streams/activity.ts';
import { hasCode, isTransient } from '../../streams/api/api-error.ts';
import { describeCause } from '../../streams/cause.ts';
import { fieldsIn } from '../../streams/control/loop-messages.ts';
import type { Outcome, Report } from '../../streams/control/work.ts';
import { TerminalError } from '../../streams/errors.ts';
import { jsonLogger } from '../../streams/log.ts';
import type { Kind } from '../../streams/objects/kind.ts';
import { keyOf, withoutBookkeeping, type KubeObject } from '../../streams/objects/object.ts';
import type { Effect } from '../server/server.ts';
import type { Marble } from './matchers.ts';

/** One run of a key. Its mark is `r`, or `x` if it failed. */
export interface RecordedRun extends Marble {
  readonly queue: string;
  readonly key: string;
  /** In words, such as `Secret shop/oidc changed`. */
  readonly causes: readonly string[];
  readonly outcome: Outcome;
}

/** A write that changed something. Its mark is the first letter of its type. */
export interface RecordedWrite<T extends KubeObject = KubeObject> extends Marble {
  readonly type: Effect['type'] | 'effect';
  /** The object's key, or an effect's target. */
  readonly key: string;
  /** Absent for an effect. */
  readonly kind?: Kind;
  /** As the write left it, or as it was when deleted. */
  readonly object?: T;
}

/** A line of the program's log. */
export interface LogLine {
  readonly level: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

/** More runs of one key than this, with no time or action of the test between, make a loop. */
const RUNS_PER_INSTANT = 200;

/** Keeps what a simulated program did, and picks out what should fail the test. */
export class Recorder {
  readonly runs: RecordedRun[] = [];
  readonly writes: RecordedWrite[] = [];
  readonly logs: LogLine[] = [];
  readonly tolerated: (string | RegExp)[] = [];
  /** The failures that the test itself caused. */
  readonly injected = new WeakSet<Error>();
  readonly log: Logger = jsonLogger({
    write: (line: string) => this.#onLog(JSON.parse(line) as LogLine),
  } as unknown as NodeJS.WritableStream);
  /** The body of the latest write request, to name the fields of a loop. */
  readonly bodies = new Map<string, unknown>();

  readonly #elapsed: () => number;
  readonly #halt: () => void;
  readonly #failures = new Map<string, Error | undefined>();
  readonly #runCounts = new Map<string, number>();
  readonly #lastTargets = new Map<string, string>();
  #countedAt = 0;

  /** `halt` must stop further runs at once, or a loop that needs no time would never let the test go on. */
  constructor(elapsed: () => number, halt: () => void) {
    this.#elapsed = elapsed;
    this.#halt = halt;
  }

  get hasFailed(): boolean {
    return this.#failures.size > 0;
  }

  fail(message: string, cause?: Error): void {
    const matches = (pattern: string | RegExp): boolean =>
      typeof pattern === 'string' ? message.includes(pattern) : message.search(pattern) >= 0;
    if (!this.tolerated.some(matches)) this.#failures.set(message, cause);
  }

  /** Throws the failures since the last call. */
  throwFailures(): void {
    if (!this.hasFailed) return;
    const error = new Error([...this.#failures.keys()].join('\n'), {
      cause: this.#failures.values().find(Boolean),
    });
    this.#failures.clear();
    throw error;
  }

  resetRunCounts(): void {
    this.#runCounts.clear();
    this.#countedAt = this.#elapsed();
  }

  onEffect({ type, kind, object }: Effect): void {
    const mark = type.charAt(0);
    this.writes.push({
      at: this.#elapsed(),
      mark,
      type,
      kind,
      key: keyOf(object),
      object: withoutBookkeeping(object),
    });
  }

  observe(activity: Activity): void {
    if (activity.type === 'finished') this.#onReport(activity.queue, activity.report);
    if (activity.type !== 'write' || !['sent', 'refused', 'failed'].includes(activity.write.result)) return;
    const { verb, target } = activity.write;
    this.#lastTargets.set(`${activity.queue} ${activity.key}`, target);
    if (verb === 'effect') this.writes.push({ at: this.#elapsed(), mark: 'e', type: verb, key: target });
  }

  #onReport(queue: string, { key, outcome, durationMs, causes: raw }: Report): void {
    const causes = raw.map(describeCause);
    const error = 'error' in outcome ? outcome.error : undefined;
    const at = this.#elapsed() - Math.round(durationMs);
    // The host keeps its config's status through a queue too.
    if (queue !== 'config') this.runs.push({ at, mark: error ? 'x' : 'r', queue, key, causes, outcome });
    if (error && !this.#isExpected(error))
      this.fail(`the run of ${key} in ${queue} failed: ${error.message}`, error);

    if (this.#countedAt !== this.#elapsed()) this.resetRunCounts();
    const id = `${queue} ${key}`;
    const count = (this.#runCounts.get(id) ?? 0) + 1;
    this.#runCounts.set(id, count);
    if (count !== RUNS_PER_INSTANT) return;
    const target = this.#lastTargets.get(id);
    const fields = fieldsIn({
      ...(this.bodies.get(target?.split(' ')[0] ?? '') as object),
      apiVersion: undefined,
      kind: undefined,
    });
    const wrote = target ? `, and last wrote ${fields && `${fields} in `}${target}` : '';
    this.#failures.set(
      `a loop: ${key} in ${queue} ran ${count} times in one instant${wrote}. Its last causes: ${causes.join(', ')}`,
      undefined,
    );
    this.#halt();
  }

  /** A denial is reported when the request is, whether or not a run made it. */
  #isExpected(error: Error): boolean {
    return (
      error instanceof TerminalError ||
      this.injected.has(error) ||
      (hasCode(error, 409) && isTransient(error)) ||
      (hasCode(error, 403) && error.reason === 'Denied')
    );
  }

  #onLog(line: LogLine): void {
    this.logs.push(line);
    const { level, msg, key, queue } = line;
    if (level === 'warn' && msg.includes('this key is slowed'))
      this.fail(`a write loop of ${String(key)} in ${String(queue)}: ${msg}`);
    else if (level === 'warn' && msg.includes('conflicts in a row')) this.fail(`${String(key)}: ${msg}`);
    // A run's failure comes with its report, and a run may log errors of its own.
    else if (level === 'error' && 'stack' in line && queue === undefined)
      this.fail(msg, Object.assign(new Error(msg), { stack: line.stack }));
  }
}
