import { expect } from '@jest/globals';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { ConfigMap, Secret } from '../../../src/streams/index.ts';
import { certificate } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { secretData } from '../../support/vault-outputs.ts';
import { startVaultServer, vaultSecret } from '../../support/vault-server.ts';
import { inventory } from './inventory.ts';

const namespace = 'vault';
const password = { name: 'password' };
const RESOURCES = {
  own: { object: password },
  left: { object: password, output: { secret: { name: 'shared', dataKey: 'left' } } },
  right: { object: password, output: { secret: { name: 'shared', dataKey: 'right' } } },
  guest: { object: password, output: { secret: { name: 'theirs', dataKey: 'guest' } } },
  map: { object: password, output: { configMap: { name: 'map', dataKey: 'value' } } },
  tls: { object: { type: 'certificate' }, output: { secret: { name: 'tls', type: 'kubernetes.io/tls' } } },
};

/** Outputs of one resource, of two, and of someone else, with no access rule, as 0.1.0 needed none. */
export async function start(hub, cleanup) {
  const azure = await startVaultServer();
  cleanup.defer(() => azure.stop());
  const data = (name) => secretData(hub, `${namespace}/${name}`);

  function rotate(value) {
    const issued = certificate('shop.test');
    azure.vault().setSecret('password', value);
    azure.vault().setCertificate('tls', issued);
    return async () => {
      expect(await data('own')).toEqual({ value });
      expect(await data('shared')).toEqual({ left: value, right: value });
      expect(await data('theirs')).toEqual({ foreign: 'kept', guest: value });
      expect((await hub.get(ConfigMap, `${namespace}/map`)).data).toEqual({ value });
      expect((await data('tls'))['tls.crt'].trim()).toBe(issued.cert.trim());
      for (const { status } of await hub.list(AzureKeyVaultSecret))
        expect(status.secretHash ?? status.configMapHash).toBeTruthy();
    };
  }

  return {
    config: { keyVault: { pollInterval: '1s' } },
    args: azure.args,
    env: azure.env,

    async fill() {
      const expectSynced = rotate('first');
      await hub.namespace(namespace);
      await hub.create(Secret, { metadata: { name: 'theirs', namespace }, stringData: { foreign: 'kept' } });
      for (const [name, fields] of Object.entries(RESOURCES))
        await hub.apply(vaultSecret(name, { namespace, labels: { team: 'shop' }, ...fields }));
      await eventually(expectSynced);
    },

    stored: () =>
      inventory(hub, [AzureKeyVaultSecret, Secret, ConfigMap], { namespace }, { withStatus: true }),

    prepare: ({ grants }) =>
      expect(grants.keyVault).toEqual({ access: [{ vaults: ['main'], namespaces: [namespace] }] }),

    takenOver: () =>
      eventually(async () => {
        const outputs = [
          ...(await hub.list(Secret, { namespace })),
          ...(await hub.list(ConfigMap, { namespace })),
        ];
        const owned = outputs.filter(({ metadata }) =>
          metadata.ownerReferences?.some(({ kind }) => kind === 'Namespace'),
        );
        expect(owned.map(({ metadata }) => metadata.name)).toEqual(['own', 'shared', 'tls', 'map']);
      }),

    edit: () => eventually(rotate('second')),

    async remove() {
      for (const name of ['own', 'left', 'guest', 'map', 'tls'])
        await hub.delete(AzureKeyVaultSecret, `${namespace}/${name}`);
      await eventually(async () => {
        expect(await Promise.all(['own', 'tls', 'shared', 'theirs'].map(data))).toEqual([
          undefined,
          undefined,
          { right: 'second' },
          { foreign: 'kept' },
        ]);
        expect(await hub.list(ConfigMap, { namespace })).toEqual([]);
      });
    },
  };
}
