import { deepStrictEqual } from 'node:assert';
import { readFile } from 'node:fs/promises';
import { Ingress, IngressClass, parseYamlDocuments, Service } from '../../src/streams/index.ts';
import { loopbackNginx, startLocalBackend } from '../../test/support/nginx.ts';
import { obtainTool } from '../../test/support/tools.ts';

export const title = 'Manifests for ingress-nginx: sign-in and a canary';

const SITE = 'http://shop.example.com';

/** Signs in whoever asks. */
function signInService({ url, headers }, response) {
  const { pathname, searchParams } = new URL(url, SITE);
  if (pathname === '/oauth2/start')
    response.writeHead(302, { 'set-cookie': 'session=ann', location: searchParams.get('rd') });
  else response.writeHead(headers.cookie === 'session=ann' ? 202 : 401, { 'x-user': 'ann' });
  response.end();
}

export async function play(box, say) {
  if (!(await obtainTool('nginx'))) return say('Skipped: this needs nginx.');
  const nginx = await loopbackNginx();
  const shop = (version) => (request, response) =>
    response.end(`${version} greets ${request.headers['x-user']}`);
  const backends = await Promise.all(
    Object.entries({ 'sign-in': signInService, 'shop-v1': shop('v1'), 'shop-v2': shop('v2') }).map(
      ([name, respond]) => startLocalBackend(name, 'default', respond),
    ),
  );
  const manifests = parseYamlDocuments(
    await readFile(new URL('../manifests/ingress-nginx.yaml', import.meta.url), 'utf8'),
  );

  async function get(path, headers, status) {
    const response = await nginx.request(SITE + path, { headers });
    const sent = Object.entries(headers)
      .map((each) => each.join(': '))
      .join(', ');
    say(
      `    GET ${path}${sent && ` (${sent})`} gives ${response.status} ${response.headers.location ?? response.content}`,
    );
    deepStrictEqual(response.status, status);
    return response.headers;
  }

  try {
    await box.apply([...backends.map(({ service }) => service), ...manifests]);
    await box.configure({ nginx: { ingressClass: 'nginx', allowExternalName: true } });
    const weir = await box.startWeir({ args: nginx.args });
    await weir.ready();
    say(
      'Weir serves demo/manifests/ingress-nginx.yaml. A visitor is sent to sign in, even with a forged header:',
    );
    const signIn = await get('/cart?item=1&size=2', { 'x-user': 'root' }, 302);
    const back = await get(signIn.location, {}, 302);
    const session = { cookie: back['set-cookie'][0] };
    await get(back.location, { ...session, 'x-canary': 'never' }, 200);
    say('The canary takes those who ask for it, and a fifth of the rest:');
    await get('/', { ...session, 'x-canary': 'always' }, 200);
    const pages = await Promise.all(
      Array.from({ length: 200 }, () => nginx.request(SITE, { headers: session })),
    );
    say(`    of 200 requests, v2 answered ${pages.filter(({ content }) => content.startsWith('v2')).length}`);

    await weir.stop();
    for (const { metadata } of manifests.slice(1)) await box.delete(Ingress, `default/${metadata.name}`);
    for (const { service } of backends) await box.delete(Service, `default/${service.metadata.name}`);
    await box.delete(IngressClass, 'nginx');
  } finally {
    for (const backend of backends) backend.stop();
  }
}
