import * as z from 'zod';
import {
  CustomResourceDefinition,
  InputError,
  keyFor,
  parse,
  resourceOf,
  type Cluster,
  type ObjectName,
  type OnDemand,
  type Reader,
} from '../../../streams/index.ts';
import type { Snapshot } from '../model/kinds.ts';
import { manifestsIn, partNames } from './format.ts';
import type { Manifest } from './manifest.ts';
import { overrideKinds, type Override } from './overrides.ts';

const manifestsSchema = z.array(
  z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) }),
);

/** A whole snapshot, by its master's name. The `id` tells it from an earlier snapshot of that name. */
export async function readSnapshot(
  snapshots: OnDemand<Snapshot>,
  { name, namespace }: ObjectName,
  read: Reader,
): Promise<{ id: string; manifests: Manifest[] }> {
  async function part(name: string): Promise<Snapshot> {
    const found = await read.get(snapshots, keyFor({ name, namespace }));
    if (!found) throw new InputError(`the resource snapshot ${name} does not exist`);
    return found;
  }
  const master = await part(name);
  const parts = [master];
  for (const name of partNames(master)) parts.push(await part(name));
  const manifests = manifestsIn(parts);
  parse(manifestsSchema, manifests);
  return { id: `${name}/${master.metadata.uid}`, manifests };
}

/** Every override on the hub. Their kinds are watched only where something has installed them. */
export async function readOverrides(cluster: Cluster, read: Reader): Promise<Override[]> {
  const overrides: Override[] = [];
  for (const kind of overrideKinds) {
    const name = resourceOf(kind);
    const definitions = cluster.watch(CustomResourceDefinition, { name, metadataOnly: true });
    if (await read.get(definitions, name)) overrides.push(...(await read.all(cluster.watch(kind))));
  }
  return overrides;
}
