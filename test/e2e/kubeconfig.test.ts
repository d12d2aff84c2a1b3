import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { authority, certificate } from '../support/certificates.ts';
import { describeWith } from '../support/suite.ts';
import { toolPath } from '../support/tools.ts';
import { cleanEnv, WEIR } from '../support/weir-process.ts';

// Each client makes a request with the same files and environment, and a loopback server records who it was.
describeWith(['kubectl'], 'kubeconfig handling, beside kubectl', () => {
  const root = authority('root');
  const intermediate = authority('intermediate', { issuer: root });
  const served = certificate('server', {
    hosts: ['127.0.0.1', 'localhost', 'api.cluster.test'],
    issuer: intermediate,
  });
  const client = certificate('alice', { issuer: root });
  let folder, servers, ports, seen, tunnels;

  const listen = async (server) => (
    await once(server.listen(0, '127.0.0.1'), 'listening'),
    server.address().port
  );
  function record({ url, headers, socket }, response) {
    const impersonation = Object.entries(headers).filter(([name]) => name.startsWith('impersonate-'));
    seen ??= {
      prefix: url.split(/\/(apis|version)\b/)[0],
      authorization: headers.authorization,
      certificate: socket.getPeerCertificate?.().subject?.CN,
      ...Object.fromEntries(impersonation),
    };
    response.writeHead(403, { 'content-type': 'application/json' }).end('{}');
  }

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'weir-kubeconfig-'));
    // Whatever host it is asked for, the proxy leads to the loopback server.
    const proxy = createHttpServer().on('connect', ({ url }, socket) => {
      tunnels.add(url.split(':')[0]);
      socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(ports.tls, '127.0.0.1').on('error', () => {})).pipe(socket);
    });
    const tls = {
      cert: served.cert + intermediate.cert,
      key: served.key,
      requestCert: true,
      rejectUnauthorized: false,
    };
    servers = { tls: createServer(tls, record), plain: createHttpServer(record), proxy };
    ports = {};
    for (const [name, server] of Object.entries(servers)) ports[name] = await listen(server);
  });
  afterAll(async () => {
    for (const server of Object.values(servers)) server.close().closeAllConnections();
    await rm(folder, { recursive: true });
  });

  const trusting = (ca) => `certificate-authority-data: ${btoa(ca.cert)}`;
  const config = ({
    name = 'a',
    current = name,
    server = 'https://127.0.0.1:TLS',
    cluster = trusting(root),
    user = `token: ${name}`,
  } = {}) => `
apiVersion: v1
kind: Config
current-context: "${current}"
contexts: [{ name: ${name}, context: { cluster: ${name}, user: ${name} } }]
clusters: [{ name: ${name}, cluster: { server: "${server}", ${cluster} } }]
users: [{ name: ${name}, user: { ${user} } }]
`;
  const plugin = `#!/bin/sh
printf %s "$KUBERNETES_EXEC_INFO" > "$HOME/exec-info"
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"from-plugin'$SUFFIX'"}}'`;
  const exec = (more = '') =>
    `exec: { apiVersion: client.authentication.k8s.io/v1, command: ./bin/plugin, interactiveMode: Never, ${more} }`;
  const as = (token, more = {}) => ({ authorization: `Bearer ${token}`, ...more });
  const b = config({ name: 'b' });

  test.each(
    [
      ["the first file's context", { a: config(), b }, as('a')],
      ['the first file that has a context', { a: config({ current: '' }), b }, as('b')],
      ["another file's context", { a: 'current-context: b', b }, as('b')],
      ['the first of two users of one name', { a: config(), b: config({ user: 'token: second' }) }, as('a')],
      ['a missing file', { a: undefined, b }, as('b')],
      ['an empty file', { a: '', b }, as('b')],
      ['a file of comments', { a: '# nothing\n', b }, as('b')],
      ['an empty entry in the list', { a: config() }, as('a'), { KUBECONFIG: ':a:' }],
      ['no KUBECONFIG', { '.kube/config': config() }, as('a'), { KUBECONFIG: '' }],
      ['a trailing ---', { a: `${config()}---\n` }, as('a')],
      ['a second document', { a: `${config()}---${b}` }, as('a')],
      ['a byte order mark and CRLF', { a: `\uFEFF${config().replaceAll('\n', '\r\n')}` }, as('a')],
      ['null lists', { a: 'clusters: null\nusers: null\ncontexts: null\npreferences: {}', b }, as('b')],
      ['brackets that are not indented', { a: config({ user: '\ntoken: a\n' }) }, as('a')],
      ['a merge key', { a: config({ user: '<<: { token: merged }' }) }, as('merged')],
      ['yes for true', { a: config({ cluster: 'insecure-skip-tls-verify: yes' }) }, as('a')],
      [
        'an incomplete cluster that is not used',
        { a: config(), b: 'clusters: [{ name: x, cluster: {} }]' },
        as('a'),
      ],
      [
        'a relative tokenFile',
        { 'sub/a': config({ user: 'tokenFile: t.txt' }), 'sub/t.txt': 'filed\n' },
        as('filed'),
      ],
      [
        'a tokenFile beside a token',
        { a: config({ user: 'token: a, tokenFile: t.txt' }), 't.txt': 'filed' },
        as('filed'),
      ],
      ['a missing tokenFile beside a token', { a: config({ user: 'token: a, tokenFile: t.txt' }) }, as('a')],
      ['a missing tokenFile', { a: config({ user: 'tokenFile: t.txt' }) }, undefined],
      ['a CA that is an intermediate', { a: config({ cluster: trusting(intermediate) }) }, as('a')],
      ['a CA that did not sign it', { a: config({ cluster: trusting(authority('other')) }) }, undefined],
      [
        'a server name that the certificate lacks',
        { a: config({ cluster: `${trusting(root)}, tls-server-name: other.test` }) },
        undefined,
      ],
      [
        'relative certificates',
        {
          'sub/a': config({
            cluster: 'certificate-authority: ../ca.pem',
            user: 'client-certificate: c.pem, client-key: k.pem',
          }),
          'ca.pem': root.cert,
          'sub/c.pem': client.cert,
          'sub/k.pem': client.key,
        },
        { certificate: 'alice' },
      ],
      [
        'a relative exec command',
        { 'sub/a': config({ user: exec('env: [{ name: SUFFIX, value: "-1" }]') }), 'sub/bin/plugin': plugin },
        as('from-plugin-1'),
      ],
      [
        'provideClusterInfo',
        {
          a: config({
            user: exec('provideClusterInfo: true'),
            cluster: `${trusting(root)}, extensions: [{ name: client.authentication.k8s.io/exec, extension: { audience: x } }]`,
          }),
          'bin/plugin': plugin,
        },
        as('from-plugin'),
      ],
      [
        'a token beside a plugin',
        { a: config({ user: `token: a, ${exec()}` }), 'bin/plugin': plugin },
        as('a'),
      ],
      [
        'a password',
        { a: config({ user: 'username: u, password: p' }) },
        { authorization: `Basic ${btoa('u:p')}` },
      ],
      [
        'impersonation',
        {
          a: config({
            user: 'token: a, as: bob, as-uid: "7", as-groups: [x, z], as-user-extra: { example.com/k: [v] }',
          }),
        },
        as('a', {
          'impersonate-user': 'bob',
          'impersonate-uid': '7',
          'impersonate-group': 'x, z',
          'impersonate-extra-example.com%2fk': 'v',
        }),
      ],
      [
        'a path in the server',
        { a: config({ server: 'https://127.0.0.1:TLS/k8s/c-1/' }) },
        as('a', { prefix: '/k8s/c-1' }),
      ],
      ['a server with no scheme', { a: config({ server: '127.0.0.1:PLAIN' }) }, {}],
      [
        'plain HTTP, as with kubectl proxy',
        { a: config({ server: 'http://127.0.0.1:PLAIN', cluster: '' }) },
        {},
      ],
      ['a broken file in the list', { a: config(), b: 'users: [' }, undefined],
      [
        'proxy-url',
        { a: config({ cluster: `${trusting(intermediate)}, proxy-url: "http://127.0.0.1:PROXY"` }) },
        as('a', { tunnels: ['127.0.0.1'] }),
      ],
      [
        'HTTPS_PROXY',
        { a: config({ server: 'https://api.cluster.test:TLS' }) },
        as('a', { tunnels: ['api.cluster.test'] }),
        { HTTPS_PROXY: 'http://127.0.0.1:PROXY', NO_PROXY: 'other.test' },
      ],
      [
        'https_proxy with no scheme',
        { a: config({ server: 'https://api.cluster.test:TLS' }) },
        as('a', { tunnels: ['api.cluster.test'] }),
        { https_proxy: '127.0.0.1:PROXY' },
      ],
      [
        'HTTPS_PROXY and a loopback server',
        { a: config() },
        as('a'),
        { HTTPS_PROXY: 'http://127.0.0.1:PROXY' },
      ],
    ].map(([title, files, expected, env = {}]) => [title, files, expected, env]),
  )('%s', async (_, files, expected, variables) => {
    const home = await mkdtemp(join(folder, 'case-'));
    const withPorts = (text) =>
      text.replace(/:(TLS|PLAIN|PROXY)\b/g, (_, name) => `:${ports[name.toLowerCase()]}`);
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(home, path)), { recursive: true });
      if (text !== undefined) await writeFile(join(home, path), withPorts(text), { mode: 0o700 });
    }
    const KUBECONFIG = Object.keys(files)
      .filter((path) => /(^|\/)[ab]$/.test(path))
      .join(':');
    const env = cleanEnv({ HOME: home, KUBECONFIG, ...JSON.parse(withPorts(JSON.stringify(variables))) });

    async function requestOf(program, ...args) {
      [seen, tunnels] = [undefined, new Set()];
      await rm(join(home, 'exec-info'), { force: true });
      await new Promise((resolve) =>
        execFile(program, args, { env, cwd: home, timeout: 30_000 }, resolve).stdin.end(),
      );
      const info = await readFile(join(home, 'exec-info'), 'utf8').then(
        (text) => text && JSON.parse(text),
        () => undefined,
      );
      return seen && { ...seen, info, tunnels: [...tunnels] };
    }
    const kubectl = await requestOf(toolPath('kubectl'), 'version');
    expect(kubectl).toEqual(expected && { prefix: '', tunnels: [], info: kubectl?.info, ...expected });
    expect(await requestOf(process.execPath, WEIR, 'crds', 'install')).toEqual(kubectl);
  });
});
