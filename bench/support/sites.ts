import { hash } from 'node:crypto';
import * as z from 'zod';
import { ConfigMap, Deployment, Secret, Service } from '../../src/streams/index.ts';
import { commandFor, defineController, defineCustomKind, main, ready } from '../../src/streams/index.ts';

export const Site = defineCustomKind({
  apiVersion: 'bench.example.com/v1',
  kind: 'Site',
  plural: 'sites',
  scope: 'Namespaced',
  schema: z.object({ spec: z.object({ image: z.string(), secretName: z.string() }) }),
});

/** The operator of the owner scenario. It prints a line once it has reconciled `count` Sites. */
export function sitesProgram(count) {
  const seen = new Set();
  const sites = defineController(Site, {
    owns: [ConfigMap, Service, Deployment],
    reads: [Secret],
    concurrency: 16,
    async reconcile({ metadata: { name, uid }, spec: { image, secretName } }, { read, own }) {
      const checksum = await read.get(Secret, secretName, ({ data }) => hash('sha256', data.token));
      const [metadata, labels] = [{ name }, { site: name }];
      const template = {
        metadata: { labels, annotations: { checksum } },
        spec: { containers: [{ name: 'main', image }] },
      };
      await own(ConfigMap, { metadata, data: { image } });
      await own(Service, { metadata, spec: { clusterIP: 'None', selector: labels, ports: [{ port: 80 }] } });
      await own(Deployment, { metadata, spec: { selector: { matchLabels: labels }, template } });
      if (!seen.has(uid) && seen.add(uid).size === count) console.log('synced');
      return ready();
    },
  });
  return { name: 'sites', reconcilers: [sites] };
}

if (import.meta.main) await main(commandFor(sitesProgram(Number(process.env.SITES))));
