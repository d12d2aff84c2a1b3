/** The backlog gets one turn in this many while fresh keys wait too. */
const BACKLOG_TURN = 4;

/** Keys that are ready to run: fresh ones ahead of the backlog, without starving it. */
export class PriorityQueue {
  readonly #fresh = new Fifo();
  readonly #backlog = new Fifo();
  #turn = 0;

  get size(): number {
    return this.#fresh.keys.size + this.#backlog.keys.size;
  }

  /** A key that is already waiting keeps its place, or moves up from the backlog. */
  add(key: string, backlog = false): void {
    if (!backlog) this.#backlog.keys.delete(key);
    if (!this.#fresh.keys.has(key)) (backlog ? this.#backlog : this.#fresh).keys.add(key);
  }

  take(): string | undefined {
    const bothWait = this.#fresh.keys.size > 0 && this.#backlog.keys.size > 0;
    this.#turn = bothWait ? (this.#turn + 1) % BACKLOG_TURN : 0;
    return bothWait && this.#turn === 0 ? this.#backlog.take() : (this.#fresh.take() ?? this.#backlog.take());
  }
}

class Fifo {
  readonly keys = new Set<string>();
  // A new iterator would walk past every deleted key again, which makes draining quadratic.
  readonly #cursor = this.keys.values();

  take(): string | undefined {
    const key = this.keys.size > 0 ? this.#cursor.next().value : undefined;
    if (key !== undefined) this.keys.delete(key);
    return key;
  }
}
