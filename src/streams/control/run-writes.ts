import { asError } from '../errors.ts';
import type { KubeObject } from '../objects/object.ts';

/** A Promise that knows whether anything waits for it. */
class WritePromise<T> extends Promise<T> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.isAwaited = true;
    return super.then(onValue, onError);
  }
}

interface Started {
  readonly target: string;
  readonly promise: WritePromise<unknown>;
  /** Never rejects. */
  readonly settled: Promise<void>;
  isPending: boolean;
  error?: Error;
}

/** What this run's own conditional writes have made of one object. */
export interface Revisions {
  /** The versions that they replaced, and that of `latest`. Nobody else wrote in between. */
  readonly versions: readonly (string | undefined)[];
  readonly latest: KubeObject;
  /** The last status that was asked for, which may lack what a projection hides. */
  readonly asked?: { readonly status: unknown };
}

/** The writes of one run. It keeps those to one object in order, and sees to those that were not awaited. */
export class RunWrites {
  /** By cluster and target. */
  readonly revisions = new Map<string, Revisions>();
  readonly #started: Started[] = [];
  readonly #warn: (message: string) => void;
  #isOver = false;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Starts a write. With `inOrder` it first waits for the last one to the same target. */
  start<T>(target: string, inOrder: boolean, write: () => Promise<T>): Promise<T> {
    if (this.#isOver) this.#warn(notAwaited(target));
    const earlier = inOrder
      ? this.#started.findLast((each) => each.isPending && each.target === target)
      : undefined;
    const result = earlier ? earlier.settled.then(write) : write();
    let settled = Promise.resolve();
    const promise = new WritePromise<T>((resolve, reject) => {
      settled = result.then(
        (value) => {
          this.#forget(started);
          resolve(value);
        },
        (error: unknown) => {
          Object.assign(started, { isPending: false, error: asError(error) });
          if (this.#isOver && !promise.isAwaited)
            this.#warn(`${notAwaited(target)}: ${asError(error).message}`);
          // `finish` reports it if nothing else does, so it must not count as an unhandled rejection.
          void Promise.prototype.then.call(promise, undefined, () => undefined);
          reject(asError(error));
        },
      );
    });
    const started: Started = { target, promise, settled, isPending: true };
    this.#started.push(started);
    return promise;
  }

  /**
   * Call when the run has returned. If writes are still in flight or have failed unseen, returns a Promise that
   * waits for them, and rejects with the first such failure.
   */
  finish(hasFailed: boolean): Promise<void> | undefined {
    const loose = this.#started.splice(0).filter(({ promise, isPending }) => isPending || !promise.isAwaited);
    if (loose.length === 0) return void (this.#isOver = true);
    // When one of several writes under Promise.all fails, the others are in flight by no mistake.
    if (!hasFailed) for (const { target } of loose) this.#warn(notAwaited(target));
    return Promise.all(loose.map(({ settled }) => settled)).then(() => {
      this.#isOver = true;
      const error = loose.find((each) => each.error)?.error;
      if (error && !hasFailed) throw error;
    });
  }

  #forget(started: Started): void {
    const position = this.#started.lastIndexOf(started);
    if (position >= 0) this.#started.splice(position, 1);
  }
}

function notAwaited(target: string): string {
  return `the write of ${target} was not awaited: await every write before the run returns`;
}
