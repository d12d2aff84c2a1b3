import { deepStrictEqual } from 'node:assert';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { recordOf } from '../../../src/reconcilers/key-vault/record.ts';
import { Secret } from '../../../src/streams/index.ts';
import { secretData } from '../../support/vault-outputs.ts';
import { startVaultServer, vaultSecret } from '../../support/vault-server.ts';

const namespace = 'soak-vault';
const RESOURCES = ['a', 'b', 'c', 'd'];
const OBJECTS = ['one', 'two', 'three'];
/** Weir may make and delete the first two. The last is someone else's. */
const OUTPUTS = ['left', 'right', 'theirs'];
const FAULTS = [
  undefined,
  undefined,
  'reset',
  { status: 503, code: 'ServiceUnavailable' },
  { status: 429, code: 'Throttled', headers: { 'retry-after': '1' } },
];

function recordedKeys(metadata) {
  return recordOf(metadata && { metadata })?.shares.flatMap(({ keys }) => keys) ?? [];
}

export async function start(box) {
  const azure = await startVaultServer();
  const vault = azure.vault();
  const rotate = (name, value) => (vault.setSecret(name, value), values.set(name, value));
  const values = new Map();
  const pick = (random, items) => items[Math.floor(random() * items.length)];
  const resource = (name, object, output) =>
    vaultSecret(name, {
      namespace,
      object: { name: object },
      output: { secret: { name: output, dataKey: name } },
    });
  const resources = () => box.list(AzureKeyVaultSecret, { namespace });
  const unlessMissing = (error) => {
    if (error.code !== 404) throw error;
  };

  /** Weir lets go of the keys of a resource whose deletion it did not see. This removes them, as their owner would. */
  async function removeKeptKeys(output) {
    const key = `${namespace}/${output}`;
    const { data = {}, metadata } = (await box.get(Secret, key)) ?? {};
    const kept = RESOURCES.filter((name) => name in data && !recordedKeys(metadata).includes(name));
    if (kept.length === 0) return;
    if (kept.length === Object.keys(data).length) return box.delete(Secret, key);
    const removed = Object.fromEntries(kept.map((name) => [name, null]));
    await box.patch(Secret, key, { metadata: { resourceVersion: metadata.resourceVersion }, data: removed });
  }

  await box.namespace(namespace);
  const theirs = await box.create(Secret, {
    metadata: { name: 'theirs', namespace, labels: { team: 'theirs' } },
    stringData: { foreign: 'kept' },
  });
  for (const name of OBJECTS) rotate(name, 'first');
  await box.apply(RESOURCES.map((name, i) => resource(name, OBJECTS[i % 3], OUTPUTS[i % 3])));

  const edits = [
    (random) => rotate(pick(random, OBJECTS), String(random())),
    (random) => vault.setEnabled(pick(random, OBJECTS), false),
    (random) => box.apply(resource(pick(random, RESOURCES), pick(random, OBJECTS), pick(random, OUTPUTS))),
    (random) =>
      box.apply(
        resource(pick(random, RESOURCES), pick(random, ['absent', 'not a name']), pick(random, OUTPUTS)),
      ),
    (random) =>
      box.delete(AzureKeyVaultSecret, `${namespace}/${pick(random, RESOURCES)}`).catch(unlessMissing),
    (random) => box.delete(Secret, `${namespace}/${pick(random, OUTPUTS.slice(0, 2))}`).catch(unlessMissing),
    async (random) => {
      // With the resourceVersion, so that it spoils only a key that is still ours.
      const key = `${namespace}/${pick(random, OUTPUTS)}`;
      const { metadata } = (await box.get(Secret, key)) ?? {};
      const name = pick(random, RESOURCES);
      if (recordedKeys(metadata).includes(name))
        await box.patch(Secret, key, {
          metadata: { resourceVersion: metadata.resourceVersion },
          stringData: { [name]: 'spoilt' },
        });
    },
  ];

  return {
    config: { keyVault: { access: [{ vaults: ['main'], namespaces: [namespace] }], pollInterval: '500ms' } },
    args: azure.args,
    env: azure.env,
    edit: async (random) => pick(random, edits)(random),
    fault: (random) => void (vault.fault = pick(random, FAULTS)),
    async heal() {
      vault.fault = undefined;
      for (const name of OBJECTS) vault.setEnabled(name, true);
      for (const { metadata, spec } of await resources())
        if (!values.has(spec.vault.object.name))
          await box.apply(resource(metadata.name, OBJECTS[0], spec.output.secret.name));
    },
    async check() {
      const all = await resources();
      for (const output of OUTPUTS) {
        await removeKeptKeys(output);
        const entries = all
          .filter(({ spec }) => spec.output.secret.name === output)
          .map(({ metadata, spec }) => [metadata.name, values.get(spec.vault.object.name)]);
        if (output === 'theirs') entries.push(['foreign', 'kept']);
        deepStrictEqual(
          await secretData(box, `${namespace}/${output}`),
          entries.length > 0 ? Object.fromEntries(entries) : undefined,
        );
      }
      for (const { spec, status } of all) deepStrictEqual(status?.secretName, spec.output.secret.name);
      const { uid, labels, ownerReferences } = (await box.get(Secret, `${namespace}/theirs`)).metadata;
      deepStrictEqual([uid, labels, ownerReferences], [theirs.metadata.uid, { team: 'theirs' }, undefined]);
    },
    stop: () => azure.stop(),
  };
}
