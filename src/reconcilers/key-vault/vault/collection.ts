import {
  connect,
  filter,
  ignoreElements,
  interval,
  map,
  merge,
  mergeMap,
  of,
  share,
  skip,
  switchMap,
  take,
  takeLast,
  tap,
  timer,
  type Observable,
} from 'rxjs';
import {
  defineIndex,
  deriveAsync,
  distinctMap,
  perGroup,
  select,
  shareByKey,
  type Change,
  type Collection,
  type Runtime,
} from '../../../streams/index.ts';
import type { AzureKeyVaultSecret } from '../kind.ts';
import { vaultObjectsOf } from '../output-spec.ts';
import type { Settings } from '../settings.ts';
import { objectFromKey, pollKeyOf, type VaultApi } from './api.ts';
import type { PollResult } from './polled-object.ts';
import { Poller } from './poller.ts';

const REFRESH = 'kube-weir.dev/refresh';

/** An object is refreshed this often in as many of the shortest intervals. Further requests wait, as one. */
const REFRESH_BURST = 12;

const byPollKey = defineIndex<AzureKeyVaultSecret>('vault object', (each) =>
  vaultObjectsOf(each).map(pollKeyOf),
);

/** The vault objects that the resources name, by poll key. Only the leader polls, so on a standby it is empty. */
export function pollVaultObjects(
  { cluster, settings$, leading$ }: Runtime<Settings>,
  resources: Collection<AzureKeyVaultSecret>,
  connectTo: (vault: string) => VaultApi,
): Collection<PollResult> {
  const intervalMs$ = settings$.pipe(distinctMap(({ pollInterval }) => pollInterval));
  // Requests count against the vault's limit, which the namespaces that read it share.
  const shortestMs$ = settings$.pipe(
    distinctMap(({ pollInterval, minPollInterval }) => Math.min(pollInterval, minPollInterval)),
  );
  const ticks$ = (ms: number): Observable<unknown> =>
    shortestMs$.pipe(switchMap((shortest) => interval(Math.max(ms, shortest))));
  const refreshed$ = resources.changes$.pipe(
    filter(asksForRefresh),
    mergeMap(({ after }) => (after ? byPollKey(after) : [])),
    perGroup(
      (key) => key,
      () => shortestMs$.pipe(switchMap((shortest) => timer(REFRESH_BURST * shortest))),
      connect((keys$) =>
        merge(keys$.pipe(take(REFRESH_BURST)), keys$.pipe(skip(REFRESH_BURST), takeLast(1))),
      ),
    ),
    share(),
  );
  const refresh = (poller: Poller, keys$: Observable<string>): Observable<never> =>
    keys$.pipe(
      tap((key) => poller.refresh(key)),
      ignoreElements(),
    );
  const shared = shareByKey();
  const pollerFor = (vault: string): Observable<Poller> =>
    shared(vault, () => {
      const poller = new Poller(connectTo(vault), cluster.clock);
      return merge(poller.run(intervalMs$), refresh(poller, refreshed$), of(poller));
    });
  const poll = (key: string): Observable<PollResult> => {
    const object = objectFromKey(key);
    const { vault, intervalMs } = object;
    return pollerFor(vault).pipe(
      switchMap((poller) =>
        intervalMs
          ? merge(poller.poll(object), refresh(poller, ticks$(intervalMs).pipe(map(() => key))))
          : poller.poll(object),
      ),
    );
  };
  return deriveAsync(
    select(resources.kind, leading$.pipe(map((leading) => ({ sources: leading ? [resources] : [] })))),
    byPollKey,
    ({ value }) => poll(value),
    'vault object',
  );
}

function asksForRefresh({ before, after }: Change<AzureKeyVaultSecret>): boolean {
  return (
    !!before && !!after && before.metadata.annotations?.[REFRESH] !== after.metadata.annotations?.[REFRESH]
  );
}
