import type { Bucket } from './protocol.ts';

export const LONGEST_WINDOW_MS = 900_000;
const BUCKET_MS = 200;
const MAX_BUCKETS = 400;
const KEYS_PER_BUCKET = 6;

/** Counts what happens on one line of the page. Older buckets grow coarser, so no burst pushes another out. */
export class Lane {
  #buckets: Bucket[] = [];

  add(now: number, key: string, tone?: 'failed' | 'idle'): void {
    let bucket = this.#buckets.at(-1);
    if (!bucket || now - bucket.at >= BUCKET_MS || now < bucket.at) {
      while ((this.#buckets[0]?.at ?? now) < now - LONGEST_WINDOW_MS) this.#buckets.shift();
      if (this.#buckets.length >= MAX_BUCKETS) this.#coarsen(now);
      this.#buckets.push((bucket = { at: now, count: 0, failed: 0, idle: 0, keys: [key] }));
    }
    bucket.count++;
    if (tone) bucket[tone]++;
    if (tone === 'failed' && bucket.failed <= KEYS_PER_BUCKET) bucket.keys = firstKeys([key], bucket.keys);
    else if (bucket.keys.length < KEYS_PER_BUCKET && !bucket.keys.includes(key))
      // Not `push`, which would reserve room for 16 more in every bucket.
      bucket.keys = bucket.keys.concat(key);
  }

  since(time: number): Bucket[] {
    return this.#buckets.filter(({ at }) => at >= time);
  }

  #coarsen(now: number): void {
    const merged: Bucket[] = [];
    for (const bucket of this.#buckets) {
      const [last, age] = [merged.at(-1), now - bucket.at];
      const widthMs = age > 150_000 ? 10_000 : age > 30_000 ? 2000 : 0;
      if (!last || bucket.at - last.at >= widthMs) {
        merged.push(bucket);
        continue;
      }
      last.keys = bucket.failed > 0 ? firstKeys(bucket.keys, last.keys) : firstKeys(last.keys, bucket.keys);
      for (const field of ['count', 'failed', 'idle'] as const) last[field] += bucket[field];
    }
    this.#buckets = merged;
  }
}

function firstKeys(first: readonly string[], second: readonly string[]): string[] {
  return [...new Set([...first, ...second])].slice(0, KEYS_PER_BUCKET);
}
