import { syncBuiltinESMExports } from 'node:module';
import { withGlobal, type Clock } from '@sinonjs/fake-timers';

/** Replaces the global timers and clocks until `restore`. Promises stay real, and run out between timers. */
export class VirtualTime {
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #setTimeout = setTimeout;
  readonly #setImmediate = setImmediate;

  constructor(now: number) {
    if ('clock' in setTimeout)
      throw new Error(
        "timers are already fake: stop the last simulation, and leave the test runner's fake timers off",
      );
    this.#startedAt = now;
    this.#clock = withGlobal(globalThis).install({
      now,
      toFake: [
        'setTimeout',
        'clearTimeout',
        'setInterval',
        'clearInterval',
        'Date',
        'Temporal',
        'performance',
      ],
      ignoreMissingTimers: true,
      shouldClearNativeTimers: true,
    });
    // For named imports from `node:timers/promises`. Under Jest it does nothing.
    syncBuiltinESMExports();
  }

  get elapsed(): number {
    return this.#clock.now - this.#startedAt;
  }

  /** Fires the timers that are due within `ms`, in order, unless `shouldStop` says so first. */
  async advance(ms: number, shouldStop: () => boolean): Promise<void> {
    const end = this.#clock.now + ms;
    await this.#flush();
    // The clock does not say when its next timer is due, so one of ours marks the end. It is set again until no
    // other comes before it.
    for (let fired = Infinity; fired > 1 && !shouldStop();) {
      let isDue = false;
      const marker = this.#clock.setTimeout(
        () => (isDue = true),
        Math.min(end - this.#clock.now, 2 ** 31 - 1),
      );
      for (fired = this.#clock.now < end ? 1 : 0; !isDue && !shouldStop(); fired++) {
        this.#clock.next();
        await this.#flush();
      }
      this.#clock.clearTimeout(marker);
    }
  }

  /** Waits in real time. */
  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#setTimeout.call(undefined, resolve, ms));
  }

  restore(): void {
    this.#clock.uninstall();
    syncBuiltinESMExports();
  }

  #flush(): Promise<void> {
    return new Promise((resolve) => this.#setImmediate.call(undefined, resolve));
  }
}
