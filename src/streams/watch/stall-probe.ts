import { Subject, type Observable } from 'rxjs';

/**
 * A stall shows only when a watch outlives its timeout, and short timeouts cost requests. But what silences one
 * connection to a server, such as a failed load balancer, usually silences all. So one watch is kept short, and any
 * stall makes every watch reconnect.
 */
export class StallProbe {
  readonly #seconds: number;
  readonly #onStall: () => void;
  readonly #stalled = new Subject<void>();
  #holder: object | undefined;

  readonly stalled$: Observable<void> = this.#stalled.asObservable();

  constructor(seconds: number, onStall: () => void) {
    this.#seconds = seconds;
    this.#onStall = onStall;
  }

  /** The timeout of a watch's next request, which is short if no other watch is the probe. */
  secondsFor(watch: object, usual: number): number {
    return (this.#holder ??= watch) === watch ? Math.min(usual, this.#seconds) : usual;
  }

  /** For a watch that has failed or ended, so that another takes its place. */
  release(watch: object): void {
    if (this.#holder === watch) this.#holder = undefined;
  }

  report(): void {
    this.#onStall();
    this.#stalled.next();
  }
}
