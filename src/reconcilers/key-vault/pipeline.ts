import { filter, map, merge, type Observable } from 'rxjs';
import {
  localCollection,
  wake,
  watchNamespaces,
  watchScoped,
  type Collection,
  type KubeObject,
  type Runtime,
} from '../../streams/index.ts';
import { watchAccess } from './access.ts';
import { trackDeletions, type Deletion } from './deletions.ts';
import { syncOutput } from './effects.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { gainsOrLosesOutput, reportNoOutput } from './no-output.ts';
import { watchNotices } from './notices.ts';
import { OutputCache } from './output-cache.ts';
import { byOutput, KINDS, OUTPUT_FIELDS, outputKey, type OutputField } from './output.ts';
import { RECORD_ANNOTATION } from './record.ts';
import type { Settings } from './settings.ts';
import type { VaultApi } from './vault/api.ts';
import { pollVaultObjects } from './vault/collection.ts';

/** An output wakes when a resource that names it changes. Its run reads the output and the vault objects. */
export function keyVaultPipeline(
  runtime: Runtime<Settings>,
  connectTo: (vault: string) => VaultApi,
): Observable<unknown> {
  const { cluster, settings$, reconcile, report } = runtime;
  const namespaces$ = settings$.pipe(map(({ namespaces }) => ({ namespaces })));
  const all = watchScoped(cluster, AzureKeyVaultSecret, namespaces$);
  const selected = watchScoped(cluster, AzureKeyVaultSecret, settings$, { serverSide: ['namespaces'] });
  const { permitted, denied } = watchAccess(cluster, selected, settings$);
  const vaultObjects = pollVaultObjects(runtime, permitted, connectTo);
  const watchMetadata = (field: OutputField): Collection<KubeObject> =>
    watchScoped(cluster, KINDS[field], namespaces$, { metadataOnly: true });
  const watched = { secret: watchMetadata('secret'), configMap: watchMetadata('configMap') };
  const [outputs, outputMetadata] = [new OutputCache(watched), Object.values(watched)];
  const namespaces = watchNamespaces(cluster);
  const deletions = localCollection<Deletion>('deletion');

  const reports$ = merge(
    selected.changes$.pipe(wake(byOutput)),
    permitted.changes$.pipe(
      filter(({ before, after }) => !before || !after),
      wake(byOutput),
    ),
    // An output whose resources were deleted unseen can be found only by its record. A restore of etcd can bring a
    // record back to an output that is already known.
    ...OUTPUT_FIELDS.map((field) =>
      watched[field].changes$.pipe(
        filter(({ before, after }) => !!recordText(after) && recordText(after) !== recordText(before)),
        wake(({ metadata }) => [outputKey(field, metadata.namespace, metadata.name)]),
      ),
    ),
  ).pipe(
    reconcile(syncOutput({ all, selected, permitted, namespaces, deletions, outputs, vaultObjects }), {
      inputs: [all, selected, permitted, namespaces, vaultObjects, ...outputMetadata],
    }),
  );
  return merge(
    trackDeletions(all, outputMetadata, deletions),
    reports$,
    selected.changes$.pipe(
      filter(gainsOrLosesOutput),
      wake(),
      reconcile(reportNoOutput(selected), { name: 'resources', inputs: [selected] }),
    ),
    report(watchNotices(runtime, denied, vaultObjects)),
  );
}

function recordText(output: KubeObject | undefined): string | undefined {
  return output?.metadata.annotations?.[RECORD_ANNOTATION];
}
