import { connect, finalize, map, merge, of, switchMap, takeUntil, tap, timer, type Observable } from 'rxjs';
import { shareByKey, type Clock } from '../../../streams/index.ts';
import { pathOf, type VaultApi, type VaultObject } from './api.ts';
import type { Reading } from './held.ts';
import { Poller } from './poller.ts';

/** How long an output waits for a first read, so as to take all its sources in one write. */
const FIRST_READ_MS = 2000;

export interface Vaults {
  /** The object is polled while this is subscribed. For one subscriber an object. */
  follow(object: VaultObject): Observable<Reading>;
  /** The latest that `follow` has emitted. */
  reading(object: VaultObject): Reading | undefined;
  refresh(object: VaultObject): void;
}

/** One client and one poller for each vault that has an object followed. */
export function createVaults(
  connectTo: (vault: string) => VaultApi,
  intervalMs$: Observable<number>,
  clock: Clock,
): Vaults {
  const shared = shareByKey();
  const followed = new Map<string, { readonly poller: Poller; readonly reading: Reading }>();

  const poller$ = (vault: string): Observable<Poller> =>
    shared(vault, () => {
      const poller = new Poller(connectTo(vault), clock);
      return merge(poller.run(intervalMs$), of(poller));
    });

  const readings$ = (poller: Poller, object: VaultObject): Observable<Reading> =>
    poller.follow(object).pipe(
      connect((read$) =>
        merge(
          timer(FIRST_READ_MS).pipe(
            takeUntil(read$),
            map((): Reading => ({})),
          ),
          read$,
        ),
      ),
      tap((reading) => followed.set(pathOf(object), { poller, reading })),
      finalize(() => followed.delete(pathOf(object))),
    );

  return {
    follow: (object) => poller$(object.vault).pipe(switchMap((poller) => readings$(poller, object))),
    reading: (object) => followed.get(pathOf(object))?.reading,
    refresh: (object) => followed.get(pathOf(object))?.poller.refresh(object),
  };
}
