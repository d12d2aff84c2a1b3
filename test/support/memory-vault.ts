import { setImmediate } from 'node:timers/promises';
import { defer, of } from 'rxjs';
import { keyVault } from '../../src/reconcilers/key-vault/index.ts';
import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { keyVaultPipeline } from '../../src/reconcilers/key-vault/pipeline.ts';
import { VaultError } from '../../src/reconcilers/key-vault/vault/api.ts';
import { Event, Namespace, Secret } from '../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../src/testing/index.ts';
import { OPEN_ACCESS } from './vault-server.ts';

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** The `keyVault` section over a cluster, a garbage collector and a vault in memory. All is in the namespace `default`. */
export function memoryVault(values = {}) {
  const { api } = memoryCluster();
  const find = (kind, name) => api.objects(kind).find(({ metadata }) => metadata.name === name);
  const edit = (kind, object, metadata) =>
    api.put(kind, { ...object, metadata: { ...object.metadata, ...metadata } });
  const get = ({ name }) =>
    defer(() => {
      world.gets.push(name);
      if (!(name in values)) throw new VaultError('refused', 'missing');
      return of({ id: btoa(values[name]).slice(-32), value: values[name], updatedMs: 0 });
    });
  let running;
  let refreshes = 0;

  const world = {
    api,
    gets: [],
    notices: [],

    async start(settings = { access: OPEN_ACCESS }) {
      world.stop();
      if (!find(Namespace, 'default')) api.put(Namespace, { metadata: { name: 'default' } });
      const runtime = memoryRuntime(keyVault, { cluster: memoryCluster(api), settings });
      running = keyVaultPipeline(runtime, () => ({ get })).subscribe();
      running.add(runtime.notices$.subscribe((notices) => (world.notices = notices)));
      await world.settle();
    },
    stop: () => running?.unsubscribe(),
    [Symbol.dispose]: () => world.stop(),

    /** Nothing here waits on a timer, so all is done once turns of the event loop bring no request. */
    async settle() {
      for (let quiet = 0, seen = -1; quiet < 3; await setImmediate())
        [quiet, seen] = [seen === api.requests.length ? quiet + 1 : 0, api.requests.length];
    },

    async put(...resources) {
      for (const resource of resources)
        api.put(AzureKeyVaultSecret, { ...find(AzureKeyVaultSecret, resource.metadata.name), ...resource });
      await world.settle();
    },

    async rotate(changed) {
      Object.assign(values, changed);
      const refresh = { 'kube-weir.dev/refresh': String(++refreshes) };
      for (const resource of api.objects(AzureKeyVaultSecret))
        edit(AzureKeyVaultSecret, resource, {
          annotations: { ...resource.metadata.annotations, ...refresh },
        });
      await world.settle();
    },

    /** Deletes a resource, and does to its Secrets what the garbage collector would. */
    async remove(name, { orphan = false } = {}) {
      const resource = find(AzureKeyVaultSecret, name);
      if (!resource) return;
      const deleted = { deletionTimestamp: '2000-01-01T00:00:00Z' };
      edit(AzureKeyVaultSecret, resource, { ...deleted, finalizers: orphan ? ['orphan'] : [] });
      for (const secret of api.objects(Secret)) {
        const { ownerReferences: before = [] } = secret.metadata;
        const ownerReferences = before.filter(({ uid }) => uid !== resource.metadata.uid);
        if (ownerReferences.length === before.length) continue;
        if (orphan || ownerReferences.length > 0) edit(Secret, secret, { ownerReferences });
        else api.remove(Secret, secret.metadata);
      }
      if (orphan) edit(AzureKeyVaultSecret, resource, deleted);
      await world.settle();
    },

    secret: (name) => find(Secret, name),
    data: (name) => find(Secret, name) && mapValues(find(Secret, name).data ?? {}, atob),

    /** Edits or creates a Secret, as its owner would. */
    async type(name, data, metadata = {}) {
      const secret = find(Secret, name) ?? { metadata: { name, namespace: 'default' }, type: 'Opaque' };
      const annotations = { ...secret.metadata.annotations, ...metadata.annotations };
      edit(
        Secret,
        { ...secret, data: { ...secret.data, ...mapValues(data, btoa) } },
        { ...metadata, annotations },
      );
      await world.settle();
    },

    events: (name) => api.objects(Event).filter(({ involvedObject }) => involvedObject.name === name),
    reasons: (name) => world.events(name).map(({ reason }) => reason),
  };
  return world;
}
