import {
  EMPTY,
  filter,
  ignoreElements,
  map,
  merge,
  mergeMap,
  pipe,
  switchMap,
  tap,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import {
  distinctMap,
  perIndex,
  wake,
  watchOnDemand,
  watchScoped,
  type Change,
  type OnDemand,
  type Runtime,
  type Trigger,
} from '../../streams/index.ts';
import { watchPermitted } from './access.ts';
import { isOrphaning } from './departures.ts';
import { syncOutput } from './effects.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { KINDS, outputKey, outputsOf, SLOTS, type Output, type Slot } from './output.ts';
import { RECORD } from './record.ts';
import { objectsOf } from './request.ts';
import type { Settings } from './settings.ts';
import { objectAt, pathOf, type VaultApi } from './vault/api.ts';
import { createVaults, type Vaults } from './vault/vaults.ts';

const REFRESH = 'kube-weir.dev/refresh';

/** An output wakes when a resource that names it changes, when a vault object does, or when it does itself. */
export function keyVaultPipeline(
  { cluster, settings$, leading$, reconcile }: Runtime<Settings>,
  connectTo: (vault: string) => VaultApi,
): Observable<unknown> {
  const namespaces$ = settings$.pipe(map(({ namespaces }) => ({ namespaces })));
  const all = watchScoped(cluster, AzureKeyVaultSecret, namespaces$);
  const selected = watchScoped(cluster, AzureKeyVaultSecret, settings$, { serverSide: ['namespaces'] });
  const permitted = watchPermitted(cluster, selected, settings$);
  const onDemand = (slot: Slot): OnDemand<Output> =>
    watchOnDemand(
      cluster,
      KINDS[slot],
      watchScoped(cluster, KINDS[slot], namespaces$, { metadataOnly: true }),
    );
  const outputs = { secret: onDemand('secret'), configMap: onDemand('configMap') };
  const vaults = createVaults(
    connectTo,
    settings$.pipe(distinctMap(({ pollInterval }) => pollInterval)),
    cluster.clock,
  );
  const orphans = new Set<string | undefined>();

  return merge(
    all.changes$.pipe(
      tap(({ after }) => after && isOrphaning(after) && orphans.add(after.metadata.uid)),
      ignoreElements(),
    ),
    selected.changes$.pipe(wake(outputsOf)),
    permitted.changes$.pipe(
      filter(({ before, after }) => !before || !after),
      wake(outputsOf),
    ),
    // Only the leader asks the vaults.
    leading$.pipe(switchMap((leading) => (leading ? permitted.changes$.pipe(followObjects(vaults)) : EMPTY))),
    // An output whose resources went while nothing was running is known only by its record.
    ...SLOTS.map((slot) =>
      outputs[slot].metadata.changes$.pipe(
        filter(({ before, after }) => !before && after?.metadata.annotations?.[RECORD] !== undefined),
        wake(({ metadata }) => [outputKey(slot, metadata.namespace, metadata.name)]),
      ),
    ),
  ).pipe(
    reconcile(syncOutput({ all, selected, permitted, orphans, outputs, vaults }), {
      inputs: [all, selected, permitted, outputs.secret.metadata, outputs.configMap.metadata],
    }),
  );
}

/** Has each vault object polled while a resource names it, and wakes their outputs when it has been read. */
function followObjects(vaults: Vaults): OperatorFunction<Change<AzureKeyVaultSecret>, Trigger> {
  const refreshOf = ({ metadata }: AzureKeyVaultSecret): string | undefined =>
    metadata.annotations?.[REFRESH];
  return pipe(
    tap(({ before, after }) => {
      if (before && after && refreshOf(before) !== refreshOf(after))
        for (const object of objectsOf(after)) vaults.refresh(object);
    }),
    perIndex(
      (resource) => objectsOf(resource).map(pathOf),
      ({ value: path, objects: resources }) =>
        vaults.follow(objectAt(path)).pipe(
          mergeMap(() => new Set([...resources.values()].flatMap(outputsOf))),
          map((key) => ({ key, causes: [`${path} was read`] })),
        ),
    ),
  );
}
