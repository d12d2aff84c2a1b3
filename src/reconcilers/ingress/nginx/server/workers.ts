/** With this many sets of old workers, a reload first ends the oldest. */
const MAX_OLD_GENERATIONS = 8;
/** However fast reloads come, a request has this long to finish. */
const MIN_DRAIN_MS = 10_000;

interface Generation {
  readonly pids: Set<number>;
  replacedAt?: number;
}

/** The worker processes of one master, as its notices describe them. Each reload starts a generation. */
export class Workers {
  /** Oldest first. */
  #generations: Generation[] = [];
  readonly #accepting = new Set<number>();
  #starts = 0;

  /** How many generations have started. */
  get starts(): number {
    return this.#starts;
  }

  /** The workers of earlier generations that still take new connections. */
  get outdated(): Set<number> {
    return this.#accepting.difference(this.#generations.at(-1)?.pids ?? new Set());
  }

  get oldCount(): number {
    return this.#generations.slice(0, -1).reduce((sum, { pids }) => sum + pids.size, 0);
  }

  observe(from: number, notice: string, now: number): void {
    const current = this.#generations.at(-1);
    const started = Number(/^start worker process (\d+)$/.exec(notice)?.[1]);
    const exited = Number(/^worker process (\d+) exited /.exec(notice)?.[1]);
    if (notice === 'start worker processes') {
      this.#starts++;
      if (current) current.replacedAt = now;
      this.#generations.push({ pids: new Set() });
    } else if (notice === 'gracefully shutting down') this.#accepting.delete(from);
    else if (started) {
      current?.pids.add(started);
      this.#accepting.add(started);
    } else if (exited) {
      this.#accepting.delete(exited);
      for (const { pids } of this.#generations) pids.delete(exited);
      this.#generations = this.#generations.filter((each) => each === current || each.pids.size > 0);
    }
  }

  /** The workers that must end before another reload, or undefined while they are too young for that. */
  takeExcess(now: number): number[] | undefined {
    const excess = this.#generations.slice(0, -MAX_OLD_GENERATIONS);
    if (excess.some(({ replacedAt = now }) => now - replacedAt < MIN_DRAIN_MS)) return undefined;
    this.#generations = this.#generations.slice(excess.length);
    return excess.flatMap(({ pids }) => [...pids]);
  }
}
