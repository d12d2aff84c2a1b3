// The example of release 0.1.0, unchanged: a program that followed its docs must keep working.
import { allow, ConfigMap, defineCustomKind, defineReconciler, keyFor, ownerReference } from 'kube-weir';
import { eachObject, generationChanged, wake } from 'kube-weir';
import { firstValueFrom, switchMap } from 'rxjs';
import * as z from 'zod';

export const Guest = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'Guest',
  plural: 'guests',
  scope: 'Namespaced',
  schema: z.object({ spec: z.object({ name: z.string() }) }),
});

export const greeter = defineReconciler({
  section: 'greeter',
  summary: 'Keeps a ConfigMap with a greeting for each Guest.',
  settings: z.object({ greeting: z.string().default('Hello') }),
  crds: { family: 'greeter', kinds: [Guest] },
  rules: [...allow(['read'], Guest), ...allow(['read', 'create', 'patch'], ConfigMap)],
  run({ cluster, settings$, reconcile }) {
    const guests = cluster.watch(Guest);
    const configMaps = cluster.watch(ConfigMap, { metadataOnly: true });

    const greet = eachObject(guests, async (guest, { read, write }) => {
      const { greeting } = await firstValueFrom(settings$);
      const name = `${guest.metadata.name}-greeting`;
      const ownerReferences = [ownerReference(Guest, guest)];
      const metadata = { name, namespace: guest.metadata.namespace, ownerReferences };
      const data = { text: `${greeting}, ${guest.spec.name}!` };
      // Reading is subscribing: an edit of the ConfigMap now wakes this Guest.
      await read.get(configMaps, keyFor(metadata));
      await write.apply(ConfigMap, { metadata, data }, { fieldManager: 'greeter', force: true });
    });

    // New settings replay every Guest from the cache.
    return settings$.pipe(
      switchMap(() => guests.changes$.pipe(generationChanged(), wake())),
      reconcile(greet, { inputs: [guests, configMaps] }),
    );
  },
});
