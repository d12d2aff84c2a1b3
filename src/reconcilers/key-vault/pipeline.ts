import { filter, map, merge, type Observable } from 'rxjs';
import {
  localCollection,
  wake,
  watchOnDemand,
  watchScoped,
  type OnDemand,
  type Runtime,
} from '../../streams/index.ts';
import { watchPermitted } from './access.ts';
import { syncOutput } from './effects.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { trackOrphans } from './orphans.ts';
import { byOutput, KINDS, OUTPUT_FIELDS, outputKey, type Output, type OutputField } from './output.ts';
import { RECORD_ANNOTATION } from './record.ts';
import type { Settings } from './settings.ts';
import type { VaultApi } from './vault/api.ts';
import { pollVaultObjects } from './vault/collection.ts';

/** An output wakes when a resource that names it changes. Its run reads the output and the vault objects. */
export function keyVaultPipeline(
  runtime: Runtime<Settings>,
  connectTo: (vault: string) => VaultApi,
): Observable<unknown> {
  const { cluster, settings$, reconcile } = runtime;
  const namespaces$ = settings$.pipe(map(({ namespaces }) => ({ namespaces })));
  const all = watchScoped(cluster, AzureKeyVaultSecret, namespaces$);
  const selected = watchScoped(cluster, AzureKeyVaultSecret, settings$, { serverSide: ['namespaces'] });
  const permitted = watchPermitted(cluster, selected, settings$);
  const vaultObjects = pollVaultObjects(runtime, permitted, connectTo);
  const watchOutputs = (field: OutputField): OnDemand<Output> => {
    const metadata = watchScoped(cluster, KINDS[field], namespaces$, { metadataOnly: true });
    return watchOnDemand(cluster, KINDS[field], metadata);
  };
  const outputs = { secret: watchOutputs('secret'), configMap: watchOutputs('configMap') };
  const outputMetadata = [outputs.secret.metadata, outputs.configMap.metadata];
  const orphans = localCollection<true>('orphaned resource');

  const reports$ = merge(
    selected.changes$.pipe(wake(byOutput)),
    permitted.changes$.pipe(
      filter(({ before, after }) => !before || !after),
      wake(byOutput),
    ),
    // An output whose resources were deleted while Weir was down can be found only by its record.
    ...OUTPUT_FIELDS.map((field) =>
      outputs[field].metadata.changes$.pipe(
        filter(({ before, after }) => !before && !!after?.metadata.annotations?.[RECORD_ANNOTATION]),
        wake(({ metadata }) => [outputKey(field, metadata.namespace, metadata.name)]),
      ),
    ),
  ).pipe(
    reconcile(syncOutput({ all, selected, permitted, orphans, outputs, vaultObjects }), {
      inputs: [all, selected, permitted, vaultObjects, ...outputMetadata],
    }),
  );
  return merge(trackOrphans(all, outputMetadata, orphans), reports$);
}
