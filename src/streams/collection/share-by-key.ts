import { defer, finalize, shareReplay, type Observable } from 'rxjs';

export type ShareByKey = <T>(key: string, open: () => Observable<T>) => Observable<T>;

/** Subscribers to one key share one subscription and get its latest value. The last to leave closes it. */
export function shareByKey(): ShareByKey {
  const shared = new Map<string, Observable<unknown>>();
  return <T>(key: string, open: () => Observable<T>) =>
    defer(() => {
      let source$ = shared.get(key) as Observable<T> | undefined;
      if (!source$) {
        source$ = open().pipe(
          finalize(() => shared.delete(key)),
          shareReplay({ bufferSize: 1, refCount: true }),
        );
        shared.set(key, source$);
      }
      return source$;
    });
}
