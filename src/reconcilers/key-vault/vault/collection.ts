import { filter, map, merge, of, switchMap, type Observable } from 'rxjs';
import {
  defineIndex,
  deriveAsync,
  distinctMap,
  select,
  shareByKey,
  type Change,
  type Collection,
  type Runtime,
} from '../../../streams/index.ts';
import type { AzureKeyVaultSecret } from '../kind.ts';
import { vaultObjectsOf } from '../output-spec.ts';
import type { Settings } from '../settings.ts';
import { objectFromPath, pathOf, type VaultApi } from './api.ts';
import type { PollResult } from './polled-object.ts';
import { Poller } from './poller.ts';

const REFRESH = 'kube-weir.dev/refresh';

const byPath = defineIndex<AzureKeyVaultSecret>('vault object', (each) => vaultObjectsOf(each).map(pathOf));

/** The vault objects that the resources name, by path. Only the leader polls, so on a standby it is empty. */
export function pollVaultObjects(
  { cluster, settings$, leading$ }: Runtime<Settings>,
  resources: Collection<AzureKeyVaultSecret>,
  connectTo: (vault: string) => VaultApi,
): Collection<PollResult> {
  const intervalMs$ = settings$.pipe(distinctMap(({ pollInterval }) => pollInterval));
  const shared = shareByKey();
  const pollerFor = (vault: string): Observable<Poller> =>
    shared(vault, () => {
      const poller = new Poller(connectTo(vault), cluster.clock);
      return merge(poller.run(intervalMs$), of(poller));
    });
  return deriveAsync(
    select(resources.kind, leading$.pipe(map((leading) => ({ sources: leading ? [resources] : [] })))),
    byPath,
    ({ value: path, changes$ }) => {
      const [object, refresh$] = [objectFromPath(path), changes$.pipe(filter(asksForRefresh))];
      return pollerFor(object.vault).pipe(switchMap((poller) => poller.poll(object, refresh$)));
    },
    'vault object',
  );
}

function asksForRefresh({ before, after }: Change): boolean {
  return (
    !!before && !!after && before.metadata.annotations?.[REFRESH] !== after.metadata.annotations?.[REFRESH]
  );
}
