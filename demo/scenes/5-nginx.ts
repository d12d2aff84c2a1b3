import { AzureKeyVaultSecret } from '../../src/reconcilers/key-vault/kind.ts';
import { Ingress, IngressClass, Secret, Service } from '../../src/streams/index.ts';
import { certificate } from '../../test/support/certificates.ts';
import { eventually } from '../../test/support/eventually.ts';
import { ingressClass, loopbackNginx, route, startLocalBackend } from '../../test/support/nginx.ts';
import { obtainTool } from '../../test/support/tools.ts';
import { startVaultServer, vaultSecret } from '../../test/support/vault-server.ts';

export const title = 'From Key Vault to NGINX: a certificate rotates';

const HOST = 'cafe.example.com';

export async function play(box, say) {
  if (!(await obtainTool('nginx'))) return say('Skipped: this needs nginx.');
  const azure = await startVaultServer();
  const nginx = await loopbackNginx();
  const cafe = await startLocalBackend('cafe', 'default', (_, response) =>
    response.end('<h1>Tea is ready</h1>'),
  );

  async function issue() {
    const issued = certificate(HOST);
    azure.vault().setCertificate('cafe', issued);
    say(`    the vault holds certificate ${issued.fingerprint.slice(0, 23)}`);
    const { status, content, fingerprint } = await eventually(async () => {
      const answer = await nginx.request(`https://${HOST}/`);
      return answer.fingerprint === issued.fingerprint && answer;
    });
    say(`    GET https://${HOST}/ gives ${status} ${content}, with certificate ${fingerprint.slice(0, 23)}`);
  }

  try {
    const output = { secret: { name: 'cafe-tls', type: 'kubernetes.io/tls' } };
    await box.apply([
      ingressClass(),
      cafe.service,
      vaultSecret('cafe', { object: { type: 'certificate' }, output }),
      route('cafe', HOST, [['Prefix', '/', 'cafe', 'http']], { secret: 'cafe-tls' }),
    ]);
    await box.configure({
      keyVault: { access: [{ vaults: ['main'], namespaces: ['default'] }], pollInterval: '300ms' },
      nginx: { allowExternalName: true },
    });
    const weir = await box.startWeir({ args: [...azure.args, ...nginx.args], env: azure.env });
    await weir.ready();
    say(
      'Weir runs a real NGINX on loopback. An Ingress names a TLS Secret that is synced from a stand-in vault:',
    );
    await issue();
    say('Rotating the certificate in the vault, and touching nothing else:');
    await issue();

    await box.delete(Ingress, 'default/cafe');
    await box.delete(AzureKeyVaultSecret, 'default/cafe');
    await eventually(async () => !(await box.get(Secret, 'default/cafe-tls')));
    await box.delete(Service, 'default/cafe');
    await box.delete(IngressClass, 'nginx');
    await weir.stop();
  } finally {
    cafe.stop();
    await azure.stop();
  }
}
