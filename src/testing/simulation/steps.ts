import { asError } from '../../streams/errors.ts';

/** A Promise that knows whether anything waits for it. */
class Step<T> extends Promise<T> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  override then<A = T, B = never>(...handlers: Parameters<Promise<T>['then']>): Promise<A | B> {
    this.isAwaited = true;
    return super.then(...handlers) as Promise<A | B>;
  }
}

/** Runs a test's steps one at a time, in the order of their calls. One that is not awaited fails the next. */
export class Steps {
  #last: Promise<void> = Promise.resolve();
  #unseen: Error | undefined;

  /** `cleanUp` runs even if the step is skipped for an earlier one's failure. */
  add<T>(work: () => Promise<T>, cleanUp?: () => Promise<void>): Promise<T> {
    const result = this.#last
      .then(() => {
        const earlier = this.#unseen;
        this.#unseen = undefined;
        if (earlier) throw earlier;
        return work();
      })
      .finally(cleanUp);
    const step = new Step<T>((resolve, reject) => void result.then(resolve, reject));
    this.#last = Promise.prototype.then.call(
      step,
      () => undefined,
      (error: unknown) => {
        if (!step.isAwaited) this.#unseen = asError(error);
      },
    ) as Promise<void>;
    return step;
  }
}
