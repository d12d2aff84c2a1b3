import { createPublicKey, randomBytes, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { authority, certificate, pfx } from './certificates.ts';

export const TENANT = '11111111-1111-1111-1111-111111111111';
/** Other names of the server, for a process started with `azure.nodeArgs`. Unlike loopback, they can be proxied. */
export const HOSTS = { vault: 'main.vault.test', login: 'login.azure.test', identity: 'identity.azure.test' };
const PAGE_SIZE = 25;
const NOUNS = { secrets: 'Secret', certificates: 'Certificate', keys: 'Key' };

/** `keyVault.access` that lets every namespace read every vault. */
export const OPEN_ACCESS = [{ vaults: ['*'], namespaceSelector: {} }];

/** An AzureKeyVaultSecret. By default it writes the secret of its own name to the key `value` of a Secret. */
export function vaultSecret(
  name,
  { namespace = 'default', vault = 'main', object = {}, output = undefined, ...metadata } = {},
) {
  return {
    apiVersion: 'spv.no/v2beta1',
    kind: 'AzureKeyVaultSecret',
    metadata: { name, namespace, ...metadata },
    spec: {
      vault: { name: vault, object: { name, type: 'secret', ...object } },
      output: output ?? { secret: { name, dataKey: 'value' } },
    },
  };
}

const failure = (status, code, inner = undefined, headers = {}) => ({
  status,
  headers,
  body: {
    error: { code, message: `Request ${randomBytes(8).toString('hex')}`, innererror: { code: inner } },
  },
});

/** One vault's contents and faults. Each `set` adds a version, and returns its id. */
class Vault {
  /** Whether the caller may list. */
  mayList = true;
  /** `{ status, code, inner, headers }` answers every request so, and `'reset'` drops its connection. */
  fault = undefined;
  /** The vault's clock. */
  now = () => Date.now();
  #objects = { secrets: new Map(), certificates: new Map(), keys: new Map() };

  constructor(name) {
    this.name = name;
  }

  setSecret(name, value, contentType = undefined) {
    return this.#add('secrets', name, { value, contentType });
  }

  /** Takes what `certificate()` returns. Call it again to rotate. `format` is `pem`, or a cipher for `pfx()`. */
  setCertificate(name, issued, format = 'pem') {
    const version = this.#add('certificates', name, {
      cer: new X509Certificate(issued.cert).raw.toString('base64'),
    });
    const backing =
      format === 'pem'
        ? { value: issued.key + issued.chain.join(''), contentType: 'application/x-pem-file' }
        : {
            value: pfx(issued, { algorithm: format }).toString('base64'),
            contentType: 'application/x-pkcs12',
          };
    return this.#add('secrets', name, { ...backing, managed: true }, version);
  }

  setKey(name, privateKey) {
    return this.#add('keys', name, { key: createPublicKey(privateKey).export({ format: 'jwk' }) });
  }

  /** Of the secret's latest version. */
  setEnabled(name, enabled) {
    Object.assign(this.#objects.secrets.get(name).at(-1).attributes, { enabled, updated: this.#seconds() });
  }

  deleteSecret(name) {
    this.#objects.secrets.delete(name);
  }

  get(collection, name, version) {
    const versions = this.#objects[collection].get(name.toLowerCase()) ?? [];
    const found = version ? versions.find((each) => each.version === version) : versions.at(-1);
    if (!found) return failure(404, `${NOUNS[collection]}NotFound`);
    if (!found.attributes.enabled) return failure(403, 'Forbidden', `${NOUNS[collection]}Disabled`);
    const id = `${this.#idOf(collection, found.name)}/${found.version}`;
    const { attributes, fields } = found;
    if (collection === 'keys') return { body: { attributes, key: { ...fields.key, kid: id } } };
    const policy =
      collection === 'certificates' && !version ? { key_props: { exportable: true } } : undefined;
    return { body: { id, attributes, policy, ...fields } };
  }

  /** The second page is empty, and still has a link to the third. */
  list(collection, url) {
    if (!this.mayList) return failure(403, 'Forbidden', 'ForbiddenByRbac');
    const page = Number(url.searchParams.get('$skiptoken'));
    const all = [...this.#objects[collection].values()];
    const start = Math.max(page - 1, 0) * PAGE_SIZE;
    const value = (page === 1 ? [] : all.slice(start, start + PAGE_SIZE)).map((versions) => {
      const { name, attributes } = versions.at(-1);
      return { [collection === 'keys' ? 'kid' : 'id']: this.#idOf(collection, name), attributes };
    });
    const next = new URL(url);
    next.searchParams.set('$skiptoken', String(page + 1));
    return { body: { value, nextLink: page === 1 || start + PAGE_SIZE < all.length ? next.href : null } };
  }

  #add(collection, name, fields, version = randomBytes(16).toString('hex')) {
    const attributes = { enabled: true, created: this.#seconds(), updated: this.#seconds() };
    const versions = this.#objects[collection].get(name.toLowerCase()) ?? [];
    this.#objects[collection].set(name.toLowerCase(), [...versions, { name, version, attributes, fields }]);
    return version;
  }

  #seconds() {
    return Math.floor(this.now() / 1000);
  }

  #idOf(collection, name) {
    return `https://${this.name}.vault.azure.net/${collection}/${name}`;
  }
}

/**
 * Any number of vaults, a login host and a managed identity endpoint, over TLS on loopback.
 *
 *     const azure = await startVaultServer();
 *     azure.vault('main').setCertificate('shop', certificate('shop.example.com'));
 *     await box.startWeir({ args: azure.args, env: azure.env });
 */
export async function startVaultServer() {
  const root = authority('Loopback vault root');
  const { cert, key } = certificate('127.0.0.1', {
    issuer: root,
    hosts: ['127.0.0.1', ...Object.values(HOSTS)],
  });
  const folder = await mkdtemp(join(tmpdir(), 'weir-vault-'));
  const caFile = join(folder, 'ca.pem');
  await writeFile(caFile, root.cert);
  const token = randomBytes(16).toString('hex');
  const vaults = new Map();

  function signIn(url, form) {
    azure.signIns.push({ ...Object.fromEntries(url.searchParams), ...Object.fromEntries(form) });
    if (form.get('client_secret') === 'wrong') {
      const error_description = `AADSTS7000215: Invalid client secret. Trace ID: ${randomBytes(8).toString('hex')}`;
      return { status: 401, body: { error: 'invalid_client', error_description, error_codes: [7000215] } };
    }
    const expires_on = Math.floor(Date.now() / 1000) + 86_400;
    return { body: { token_type: 'Bearer', access_token: token, expires_in: 86_400, expires_on } };
  }

  function discovery({ origin }) {
    const base = `${origin}/${TENANT}`;
    return {
      body: {
        issuer: `${base}/v2.0`,
        token_endpoint: `${base}/oauth2/v2.0/token`,
        authorization_endpoint: `${base}/oauth2/v2.0/authorize`,
        end_session_endpoint: `${base}/oauth2/v2.0/logout`,
        jwks_uri: `${base}/discovery/v2.0/keys`,
      },
    };
  }

  function serveVault(url, authorization, vault, collection, name, version) {
    if (authorization !== `Bearer ${token}`) {
      const challenge = `Bearer authorization="${azure.url}/${TENANT}", resource="${azure.resource}"`;
      return failure(401, 'Unauthorized', undefined, { 'www-authenticate': challenge });
    }
    if (!/^(7\.\d|2025-07-01)$/.test(url.searchParams.get('api-version')))
      return failure(400, 'BadParameter');
    if (vault.fault)
      return failure(vault.fault.status, vault.fault.code, vault.fault.inner, vault.fault.headers);
    return name ? vault.get(collection, name, version) : vault.list(collection, url);
  }

  async function answer(request) {
    const url = new URL(request.url, `https://${request.headers.host}`);
    const [, first, collection, name, version] = url.pathname.split('/');
    if (first === 'identity' || url.pathname.endsWith('/oauth2/v2.0/token'))
      return signIn(url, new URLSearchParams(await text(request)));
    if (url.pathname.endsWith('/openid-configuration')) return discovery(url);
    const vault = vaults.get(first);
    const reply =
      vault?.fault === 'reset'
        ? undefined
        : vault && collection in NOUNS
          ? serveVault(url, request.headers.authorization, vault, collection, name, version)
          : failure(404, 'NotFound');
    const status = reply ? (reply.status ?? 200) : 0;
    const startsList = !name && !url.searchParams.has('$skiptoken');
    azure.requests.push({
      vault: first,
      collection,
      name,
      version,
      startsList,
      status,
      at: performance.now(),
    });
    return reply;
  }

  const server = createServer({ cert, key, keepAliveTimeout: 60_000 }, async (request, response) => {
    const reply = await answer(request).catch(() => undefined);
    if (!reply) return void request.socket.destroy();
    response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers });
    response.end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;

  const azure = {
    url,
    /** Removed on `stop`. */
    folder,
    /** What the challenge asks for a token for. */
    resource: 'https://vault.azure.net',
    /** For `weir run`. */
    args: ['--key-vault-url', `${url}/{vault}`],
    /** For Node: every host name then leads to loopback. */
    nodeArgs: ['--import', new URL('loopback-dns.js', import.meta.url).href],
    /** A managed identity. Both ways to a token lead here, whichever credential is added to it. */
    env: {
      NODE_EXTRA_CA_CERTS: caFile,
      AZURE_AUTHORITY_HOST: url,
      IDENTITY_ENDPOINT: `${url}/identity`,
      IDENTITY_HEADER: 'loopback',
    },
    /** Every request to a vault. */
    requests: [],
    /** The parameters of every request for a token. */
    signIns: [],
    /** Made on first use. */
    vault: (name = 'main') => vaults.get(name) ?? vaults.set(name, new Vault(name)).get(name),
    async stop() {
      server.close();
      server.closeAllConnections();
      await rm(folder, { recursive: true, force: true });
    },
  };
  return azure;
}
