import { combineLatest, firstValueFrom } from 'rxjs';
import { Namespace, withMetadata, type Reconcile } from '../../../streams/index.ts';
import { FleetAddonConfig } from '../kinds.ts';
import { LIMIT } from '../policy.ts';
import type { Sources } from '../sources.ts';

/** Shows the config's fault on the config, and stores the limit that must outlive it. */
export function syncConfig({ policy$, config$, namespaces }: Sources, ownNamespace: string): Reconcile {
  return async (_, { read, write, events }) => {
    const own = await read.get(namespaces, ownNamespace);
    const [{ limit, fault }, config] = await firstValueFrom(combineLatest([policy$, config$]));
    if (own) await write.update(Namespace, own, withMetadata(own, { annotations: { [LIMIT]: limit } }));
    if (!config) return;
    if (fault) await events.failing(FleetAddonConfig, config, { reason: 'Invalid', message: fault });
    else await events.recovered(FleetAddonConfig, config, { reason: 'Valid', message: 'Imports go on' });
  };
}
