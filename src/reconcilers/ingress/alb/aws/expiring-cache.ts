import type { Clock } from '../../../../streams/index.ts';

const MINUTE = 60_000;

/** Caches answers from AWS that many groups need. All entries expire together. */
export class ExpiringCache<T> {
  readonly #values = new Map<string, T>();
  readonly #clock: Clock;
  readonly #ttlMs: number;
  #since = 0;

  constructor(clock: Clock, minutes: number) {
    this.#clock = clock;
    this.#ttlMs = minutes * MINUTE;
  }

  get values(): Map<string, T> {
    if (this.#values.size === 0 || this.#clock.elapsed() - this.#since > this.#ttlMs) {
      this.#values.clear();
      this.#since = this.#clock.elapsed();
    }
    return this.#values;
  }

  async get(key: string, load: () => Promise<T>): Promise<T> {
    const value = this.values.get(key) ?? (await load());
    this.values.set(key, value);
    return value;
  }
}
