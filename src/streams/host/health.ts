import {
  auditTime,
  BehaviorSubject,
  defer,
  finalize,
  ignoreElements,
  tap,
  type MonoTypeOperatorFunction,
  type Observable,
} from 'rxjs';
import { hasCode } from '../api/api-error.ts';
import type { Input } from '../control/reconcile.ts';
import type { Report } from '../control/work.ts';
import { distinctMap } from '../operators/distinct-map.ts';
import type { Notice } from './reconciler.ts';

export interface HealthReport {
  /** Something has yet to sync or to say why it cannot. Never true again once it has been false. */
  readonly starting: boolean;
  /** All has synced once, but for kinds that the cluster does not have. Never false again once true. */
  readonly synced: boolean;
  readonly notices: readonly Notice[];
}

type State = Input['state$'] extends Observable<infer S> ? S : never;

interface Part {
  readonly unknown?: boolean;
  readonly denied?: boolean;
  readonly notices: readonly Notice[];
}

/** Gathers how one reconciler is doing from its watches, its own notices and the writes that it was denied. */
export class Health {
  readonly #parts = new Set<{ now: Part }>();
  readonly #changed = new BehaviorSubject<void>(undefined);
  #starting = true;
  #synced = false;

  // One sync often opens the next watch, so wait until the current turn of the event loop is over.
  readonly report$: Observable<HealthReport> = this.#changed.pipe(
    auditTime(0),
    distinctMap(() => this.#report()),
  );

  watched<S extends State>(state$: Observable<S>): Observable<S> {
    return state$.pipe(
      this.#follow({ unknown: true, notices: [] }, ({ view, problem }) => {
        // An outage is left out, because the status cannot be written during one.
        const lasting = hasCode(problem, 403, 404) ? problem : undefined;
        return {
          unknown: !view && !lasting,
          denied: !view && lasting?.code === 403,
          notices: lasting ? [{ message: lasting.message, isProblem: true }] : [],
        };
      }),
    );
  }

  reported(notices$: Observable<readonly Notice[]>): Observable<never> {
    return notices$.pipe(
      this.#follow({ unknown: true, notices: [] }, (notices) => ({ notices })),
      ignoreElements(),
    );
  }

  denials(): MonoTypeOperatorFunction<Report> {
    return (reports$) =>
      defer(() => {
        const denied = new Map<string, string>();
        const none: Part = { notices: [] };
        return reports$.pipe(
          this.#follow(none, ({ key, outcome }) => {
            const error = outcome.type === 'retry' ? outcome.error : undefined;
            if (hasCode(error, 403) && error.reason === 'Denied') denied.set(key, error.message);
            else denied.delete(key);
            const [message] = denied.values();
            return message === undefined ? none : { notices: [{ message, isProblem: true }] };
          }),
        );
      });
  }

  #follow<T>(initial: Part, partOf: (value: T) => Part): MonoTypeOperatorFunction<T> {
    return (source$) =>
      defer(() => {
        const part = { now: initial };
        this.#parts.add(part);
        return source$.pipe(
          tap((value) => {
            const before = part.now;
            if ((part.now = partOf(value)) !== before) this.#changed.next();
          }),
          finalize(() => {
            this.#parts.delete(part);
            this.#changed.next();
          }),
        );
      });
  }

  #report(): HealthReport {
    const parts = Array.from(this.#parts, ({ now }) => now);
    this.#starting &&= parts.some(({ unknown }) => unknown);
    this.#synced ||= !this.#starting && !parts.some(({ denied }) => denied);
    const notices = new Map(
      parts.flatMap(({ notices }) => notices.map((notice) => [notice.message, notice] as const)),
    );
    return {
      starting: this.#starting,
      synced: this.#synced,
      notices: [...notices.values()].sort((a, b) => (a.message < b.message ? -1 : 1)),
    };
  }
}
