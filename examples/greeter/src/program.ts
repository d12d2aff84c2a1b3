import { ConfigMap, defineController, defineCustomKind, ready, type Program } from 'kube-weir';
import * as z from 'zod';

export const Guest = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'Guest',
  plural: 'guests',
  scope: 'Namespaced',
  schema: z.object({ spec: z.object({ name: z.string(), greeting: z.string().default('Hello') }) }),
});

const guests = defineController(Guest, {
  owns: [ConfigMap],
  async reconcile({ metadata, spec }, { own }) {
    const data = { text: `${spec.greeting}, ${spec.name}!` };
    await own(ConfigMap, { metadata: { name: `${metadata.name}-greeting` }, data });
    return ready();
  },
});

export const program: Program = { name: 'greeter', reconcilers: [guests] };
