import { map, Observable, Subscription, type OperatorFunction } from 'rxjs';

/**
 * `switchMap` without a gap: the current inner stream goes on until a later one first emits.
 * One that is overtaken before it has emitted is dropped.
 *
 *     source   a-----b--------
 *     a        -1--2---3---4--
 *     b              ----x--y-
 *     result   -1--2---3-x--y-
 */
export function switchWhenReady<T, R>(project: (value: T) => Observable<R>): OperatorFunction<T, R> {
  return (source$) =>
    new Observable((subscriber) => {
      // Oldest first. Between switches it holds the current stream, and at most one that is not ready yet.
      const inners: Subscription[] = [];
      let current: Subscription | undefined;
      let sourceDone = false;

      const drop = (unwanted: Subscription[]): void => unwanted.forEach((inner) => inner.unsubscribe());
      const olderThan = (inner: Subscription): Subscription[] =>
        inners.slice(0, Math.max(inners.indexOf(inner), 0));
      const completeIfDone = (): void => {
        if (sourceDone && inners.length === 0) subscriber.complete();
      };

      function open(inner$: Observable<R>): void {
        const inner = new Subscription(() => void inners.splice(inners.indexOf(inner), 1));
        inners.push(inner);
        subscriber.add(inner);
        inner.add(
          inner$.subscribe({
            next: (value) => {
              if (inner.closed) return;
              if (current !== inner) drop(olderThan((current = inner)));
              subscriber.next(value);
            },
            error: (error: unknown) => subscriber.error(error),
            complete: () => {
              inner.unsubscribe();
              completeIfDone();
            },
          }),
        );
        // Only now, so that whatever the two share stays open.
        drop((inner.closed ? [] : olderThan(inner)).filter((older) => older !== current));
      }

      return source$.pipe(map(project)).subscribe({
        next: open,
        error: (error: unknown) => subscriber.error(error),
        complete: () => {
          sourceDone = true;
          completeIfDone();
        },
      });
    });
}
