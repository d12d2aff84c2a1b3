import { firstValueFrom } from 'rxjs';
import { discoverKind } from '../../src/streams/api/discovery.ts';
import { Event, nameFromKey, parseYamlDocuments, splitApiVersion } from '../../src/streams/index.ts';
import { eventually } from './eventually.ts';

/** kubectl for tests: Promises, and objects named by key. */
export function clientFor(cluster) {
  const send = (request) => firstValueFrom(cluster.api.request(request));
  const kinds = new Map();

  async function kindOf({ apiVersion, kind }) {
    const { group, version } = splitApiVersion(apiVersion);
    const id = `${apiVersion} ${kind}`;
    const discover = async () =>
      (await firstValueFrom(discoverKind(cluster.api, { group, kind, versions: [version] }))) ?? false;
    if (!kinds.has(id)) kinds.set(id, eventually(discover));
    return kinds.get(id);
  }

  const client = {
    get: (kind, key) => firstValueFrom(cluster.get(kind, nameFromKey(key))),
    list: (kind, query = {}) => firstValueFrom(cluster.list(kind, query)),
    create: (kind, object) =>
      send({
        verb: 'create',
        kind,
        namespace: object.metadata.namespace,
        body: {
          apiVersion: [kind.group, kind.version].filter(Boolean).join('/'),
          kind: kind.kind,
          ...object,
        },
      }),
    /** A merge patch: null removes a field. */
    patch: (kind, key, body) => send({ verb: 'patch', kind, ...nameFromKey(key), body }),
    patchStatus: (kind, key, status) =>
      send({ verb: 'patch', kind, ...nameFromKey(key), subresource: 'status', body: { status } }),
    delete: (kind, key) => send({ verb: 'delete', kind, ...nameFromKey(key) }),

    /** Applies YAML text, an object or a list of objects, on the server. Returns the last. */
    async apply(manifests, namespace = 'default') {
      let applied;
      for (const body of (typeof manifests === 'string'
        ? parseYamlDocuments(manifests)
        : [manifests].flat()
      ).filter(Boolean)) {
        const query = { fieldManager: 'test', force: true };
        applied = await send({
          verb: 'patch',
          patchType: 'apply',
          kind: await kindOf(body),
          namespace,
          ...body.metadata,
          query,
          body,
        });
      }
      return applied;
    },

    namespace: (name, labels = {}) =>
      client.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } }),

    /** The Events about objects of this kind and key, oldest first. */
    async events(kind, key) {
      const { name, namespace = 'default' } = nameFromKey(key);
      return (await client.list(Event, { namespace }))
        .filter(({ involvedObject }) => involvedObject.kind === kind.kind && involvedObject.name === name)
        .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    },
  };
  return client;
}

/** Runs `work` for 0 to count - 1, a few at a time. */
export async function times(count, work, concurrency = 16) {
  let next = 0;
  const worker = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: concurrency }, worker));
}
