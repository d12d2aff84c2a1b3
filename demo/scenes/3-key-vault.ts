import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { eventually } from '../../test/support/eventually.ts';
import { polls, secretData } from '../../test/support/vault-outputs.ts';
import { startVaultServer, vaultSecret } from '../../test/support/vault-server.ts';

export const title = 'Key Vault, where an Event means a change';

export async function play(box, say) {
  const names = ['database', 'api-token', 'smtp'];
  const azure = await startVaultServer();
  const events = async () =>
    (await Promise.all(names.map((name) => box.events(AzureKeyVaultSecret, `default/${name}`)))).flat();
  const show = (list) =>
    list.forEach(({ type, involvedObject, message }) =>
      say(`    ${type} ${involvedObject.name}: ${message}`),
    );

  try {
    for (const name of names) azure.vault().setSecret(name, 'first');
    await box.apply(names.map((name) => vaultSecret(name)));
    await box.configure({
      keyVault: { access: [{ vaults: ['main'], namespaces: ['default'] }], pollInterval: '300ms' },
    });
    const weir = await box.startWeir({ args: azure.args, env: azure.env });
    say('Three AzureKeyVaultSecrets, and the Azure SDK talking TLS to a stand-in vault on loopback:');
    await eventually(async () => (await events()).length === names.length);
    await weir.settled();
    show(await events());

    const writes = (await box.writes()).length;
    await polls(azure, 10);
    say(
      `Ten polls later: ${(await events()).length - names.length} new Events and ${(await box.writes()).length - writes} writes.`,
    );

    say('Rotating the secret "database" in the vault:');
    azure.vault().setSecret('database', 'second');
    await eventually(async () => (await secretData(box, 'default/database')).value === 'second');
    await polls(azure, 3);
    show((await events()).filter(({ reason }) => reason !== 'Created'));

    for (const name of names) await box.delete(AzureKeyVaultSecret, `default/${name}`);
    await eventually(async () =>
      (await Promise.all(names.map((name) => secretData(box, `default/${name}`)))).every((data) => !data),
    );
    await weir.stop();
  } finally {
    await azure.stop();
  }
}
