import * as z from 'zod';
import {
  byNamespace,
  InputError,
  keyFor,
  parse,
  unlessNotFound,
  type Kind,
  type KubeObject,
  type LiveReader,
  type Cluster,
  type ObjectName,
  type Reader,
} from '../../../streams/index.ts';
import type { Binding, Snapshot } from '../model/kinds.ts';
import {
  overrideKinds,
  overrideKindSets,
  overrideSnapshotKinds,
  type Override,
  type OverrideSnapshot,
} from '../model/override-kinds.ts';
import { manifestsIn, partNames } from './format.ts';
import type { Manifest } from './manifest.ts';
import type { HubOverrides } from './overrides.ts';

const manifestsSchema = z.array(
  z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) }),
);

/** A whole snapshot, by its master's name. The `id` tells it from an earlier snapshot of that name. */
export async function readSnapshot(
  { name, namespace }: ObjectName,
  get: (part: ObjectName) => Promise<Snapshot | undefined>,
): Promise<{ id: string; manifests: Manifest[] }> {
  async function part(name: string): Promise<Snapshot> {
    const found = await get({ name, namespace });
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

/** The overrides that may concern a placement. Their CRDs may be absent. */
export async function readOverrides(
  cluster: Cluster,
  read: Reader,
  namespace?: string,
): Promise<HubOverrides> {
  async function all<T extends KubeObject>(kinds: readonly Kind<T>[]): Promise<T[]> {
    const lists = kinds.map((kind) => {
      const collection = cluster.watch(kind, { optional: true });
      return namespace && kind.namespaced
        ? read.list(collection, byNamespace, namespace)
        : read.all(collection);
    });
    return (await Promise.all(lists)).flat();
  }
  return { overrides: await all(overrideKinds), snapshots: await all(overrideSnapshotKinds) };
}

export async function readOverridesLive(live: LiveReader, namespace?: string): Promise<HubOverrides> {
  async function all<T extends KubeObject>(kinds: readonly Kind<T>[]): Promise<T[]> {
    const lists = kinds.map((kind) =>
      live.list(kind, { namespace: kind.namespaced ? namespace : undefined }).catch(unlessNotFound),
    );
    return (await Promise.all(lists)).flatMap((objects) => objects ?? []);
  }
  return { overrides: await all(overrideKinds), snapshots: await all(overrideSnapshotKinds) };
}

/** The overrides that a binding names, in the order in which they apply. */
export async function readBoundOverrides(
  { spec }: Binding,
  get: (kind: Kind<OverrideSnapshot>, name: ObjectName) => Promise<Override | undefined>,
): Promise<Override[]> {
  const names: ObjectName[] = [
    ...(spec.clusterResourceOverrideSnapshots ?? []).map((name) => ({ name })),
    ...(spec.resourceOverrideSnapshots ?? []),
  ];
  const overrides: Override[] = [];
  for (const name of names) {
    const kind = overrideKindSets[name.namespace ? 1 : 0].OverrideSnapshot;
    const override = await get(kind, name);
    if (!override) throw new InputError(`the override snapshot ${keyFor(name)} does not exist`);
    overrides.push(override);
  }
  return overrides;
}
