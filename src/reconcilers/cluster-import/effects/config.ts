import { Namespace, withMetadata, type Reconcile } from '../../../streams/index.ts';
import { IMPORT_LIMIT } from '../effective-settings.ts';
import type { Inputs } from '../inputs.ts';
import { FleetAddonConfig } from '../kinds.ts';

/** Reports an invalid FleetAddonConfig in an Event, and stores the limit that must outlive the config. */
export function syncConfig({ effective$, config$, namespaces, ownNamespace }: Inputs): Reconcile {
  return async (_, { read, write, events }) => {
    const own = await read.get(namespaces, ownNamespace);
    const [{ limit, configError }, config] = await Promise.all([read.value(effective$), read.value(config$)]);
    const annotations = { [IMPORT_LIMIT]: limit };
    if (own) await write.update(Namespace, own, withMetadata(own, { annotations }));
    if (!config) return;
    const message = configError?.message;
    if (message) await events.failing(FleetAddonConfig, config, { reason: 'Invalid', message });
    else await events.recovered(FleetAddonConfig, config, { reason: 'Valid', message: 'Imports go on' });
  };
}
