import { readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { nginx } from '../../../../src/reconcilers/ingress/nginx/index.ts';
import { annotationsSchema } from '../../../../src/reconcilers/ingress/nginx/plan/annotations.ts';
import { hostsOf } from '../../../../src/reconcilers/ingress/nginx/plan/parse-ingress.ts';
import { EndpointSlice, Ingress, IngressClass, Secret, Service } from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { eventually } from '../../../support/eventually.ts';
import {
  ingressClass,
  loopbackNginx,
  master,
  minion,
  route,
  serviceAt,
  startLocalBackend,
  usersSecret,
} from '../../../support/nginx.ts';
import { describeWith } from '../../../support/suite.ts';

const pieces = fc.constantFrom(
  ...'"\'\\;{}#$ \n\r\t\0()[]|*~^%./a1é'.split(''),
  ...[
    '\\"',
    '\\\\',
    '%22',
    '%0a',
    '%5c',
    '%24',
    '${',
    '$host',
    '$nonesuch',
    '..',
    'off',
    '\\u0041',
    '[^]',
    '(?<http_upgrade>.)',
    'x'.repeat(300),
  ],
  ...[
    '; injected on;',
    '"; injected on; #',
    '" { injected on; } location "/z',
    '\\" { injected on; } #',
    '\ninjected on;\n',
    '} injected on; {',
  ],
);
const hostile = fc.array(pieces, { maxLength: 4 }).map((parts) => parts.join(''));
const after = (...starts) => fc.tuple(fc.constantFrom(...starts), hostile).map((parts) => parts.join(''));

/** A good value to start from, so that what follows it gets as far as it can. */
const goodStarts = {
  'basic-auth-realm': 'Realm',
  'basic-auth-secret': 'users',
  'client-max-body-size': '1k',
  'lb-method': 'hash $http_a',
  'path-regex': 'exact',
  'http-redirect-code': '302',
  'hsts-max-age': '1',
  'proxy-read-timeout': '1s',
  'proxy-send-timeout': '1',
  'proxy-connect-timeout': '1m',
  'proxy-buffer-size': '16k',
  'proxy-buffers': '1 1k',
  rewrites: 'serviceName=web rewrite=/',
};
const annotation = fc
  .oneof(
    fc.constantFrom(...Object.keys(annotationsSchema.shape)),
    fc.constantFrom('basic-auth-realm', 'rewrites', 'lb-method'),
  )
  .chain((name) => after(goodStarts[name] ?? 'true', '').map((value) => [name, value]));

const intruder = fc.record({
  host: fc.oneof(
    {
      weight: 4,
      arbitrary: fc.constantFrom(
        'a.evil.test',
        'b.evil.test',
        'shared.test',
        'victim.test',
        '*.test',
        `${'x'.repeat(61)}.`.repeat(4) + 'test',
      ),
    },
    { weight: 1, arbitrary: after('~', '.', '*.', 'victim.', 'VICTIM.test', '_') },
  ),
  paths: fc.array(fc.tuple(fc.constantFrom('Exact', 'Prefix', 'ImplementationSpecific'), after('/', '/x')), {
    minLength: 1,
    maxLength: 2,
  }),
  annotations: fc.array(annotation, { maxLength: 1 }),
  base: fc.constantFrom(
    {},
    { 'path-regex': 'case_sensitive' },
    { 'basic-auth-secret': 'users', hsts: 'true' },
    { rewrites: 'serviceName=web rewrite=/to/' },
  ),
});

/** The directives of a configuration as `context > name`, by NGINX's rules for tokens. */
function structureOf(config) {
  const found = new Set();
  const open = [];
  let words = [];
  for (const [token] of config.matchAll(
    /#.*|[;{}]|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|(?:\\[^]|\$\{|[^\s;{\\])+/g,
  )) {
    if (token === '}') open.pop();
    else if (token === ';' || token === '{') {
      if (open.at(-1) !== 'map') found.add([...open, words[0]].join(' > '));
      if (token === '{') open.push(words[0]);
      words = [];
    } else words.push(token);
  }
  return { found, open };
}

describeWith(['nginx'], 'Hostile Ingresses', () => {
  const cluster = memoryCluster();
  const { api } = cluster;
  const grants = [{ groups: ['*.granted.example'], namespaces: ['guest'] }];
  let client, web, supervisor, running;

  const put = (ingress, year) =>
    api.put(Ingress, { ...ingress, metadata: { ...ingress.metadata, creationTimestamp: `${year}` } });
  async function loadedConfig() {
    const folder = (await readdir(tmpdir())).find((name) =>
      name.startsWith(`weir-nginx-${client.httpPort}-${process.pid}-`),
    );
    // It may be caught half written.
    return eventually(async () => {
      const text = await readFile(join(tmpdir(), folder, 'nginx.conf'), 'utf8');
      return text.endsWith('\n}\n') && text;
    });
  }

  beforeAll(async () => {
    client = await loopbackNginx();
    web = await startLocalBackend('web', 'default', ({ headers }, response) =>
      response.end(JSON.stringify({ headers })),
    );
    api.put(IngressClass, ingressClass());
    // This API server validates nothing: it takes loopback endpoints, and hosts that a real one would not.
    for (const namespace of ['default', 'evil']) {
      const [service, slice] = serviceAt('web', ['127.0.0.1'], { namespace, port: web.port });
      api.put(Service, service);
      api.put(EndpointSlice, slice);
    }
    api.put(Secret, usersSecret('users', 'ann:{PLAIN}one', 'evil'));
    put(route('victim', 'victim.test', [['Prefix', '/', 'web']]), 2000);
    put(master('shared', 'shared.test', { annotations: { 'kube-weir.dev/minion-namespaces': '*' } }), 2000);
    const runtime = memoryRuntime(nginx, {
      cluster,
      flags: { ...client.flags, nginxAccessLog: 'false' },
      settings: { debounce: '1ms', grants },
    });
    running = nginx.run(runtime).subscribe();
    supervisor = runtime.service(() => undefined);
  });
  afterAll(async () => {
    running?.unsubscribe();
    await supervisor?.stop();
    web?.stop();
  });

  test('add no directive to the configuration, and take no other host down', async () => {
    const allowedInHosts =
      /^http > (upstream > (server|random|hash|zone|keepalive|keepalive_timeout)|server > location > (if( > return)?|return|rewrite|set|add_header|auth_basic(_user_file)?|client_max_body_size|proxy_(pass|hide_header|set_header|buffering|buffers|buffer_size|(connect|read|send)_timeout)))$/;
    await eventually(() => supervisor.isReady());
    const { found: atFirst } = structureOf(await loadedConfig());
    const seen = { served: 0, refused: 0, rejected: 0 };
    let round = 0;

    await fc.assert(
      fc.asyncProperty(fc.array(intruder, { minLength: 16, maxLength: 16 }), async (intruders) => {
        const written = intruders.map(({ host, paths, annotations, base }, index) => {
          const make = host === 'shared.test' ? minion : route;
          const own = host.endsWith('evil.test') ? `${index}${host}` : host;
          const options = { namespace: 'evil', annotations: { ...base, ...Object.fromEntries(annotations) } };
          return put(
            make(
              `intruder-${round}-${index}`,
              own,
              paths.map((path) => [...path, 'web']),
              options,
            ),
            2020,
          );
        });
        // An honest change that shares its host, and its reload, with them.
        const honest = `/honest-${++round}`;
        written.push(put(minion('honest', 'shared.test', [['Exact', honest, 'web']]), 2000));

        const entryOf = async (ingress, host) =>
          (await supervisor.served(host))?.entries.find(
            (entry) => entry.ingress.metadata.resourceVersion === ingress.metadata.resourceVersion,
          );
        const entries = await eventually(async () => {
          const found = await Promise.all(
            written.flatMap((ingress) => hostsOf(ingress).map((host) => entryOf(ingress, host))),
          );
          return found.every(Boolean) && found;
        });
        for (const { error } of entries)
          seen[!error ? 'served' : error.message.startsWith('NGINX') ? 'rejected' : 'refused']++;

        const { found, open } = structureOf(await loadedConfig());
        expect([open, [...found].filter((each) => !atFirst.has(each) && !allowedInHosts.test(each))]).toEqual(
          [[], []],
        );
        const upgrading = { headers: { upgrade: 'websocket' } };
        expect((await client.request('http://victim.test/x', upgrading)).echo?.headers.upgrade).toBe(
          'websocket',
        );
        expect(await client.status('http://unknown.example/x')).toBe(404);
        await eventually(async () => (await client.status(`http://shared.test${honest}`)) === 200);
        for (const { metadata } of written.slice(0, -1)) api.remove(Ingress, metadata);
      }),
      { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 30), endOnFailure: true },
    );
    // Each way out was taken: served, refused by the plan, and rejected by NGINX.
    expect(Object.values(seen).map((count) => count > 0)).toEqual([true, true, true]);
  });

  test('random Ingresses of three namespaces lead to no backend without its guard, or without a right to the host', async () => {
    const namespaces = ['owner', 'guest', 'stranger'];
    const backends = await Promise.all(
      namespaces.map((name) => startLocalBackend(name, name, (_, response) => response.end(name))),
    );
    for (const [index, namespace] of namespaces.entries()) {
      const [service, slice] = serviceAt('web', ['127.0.0.1'], { namespace, port: backends[index].port });
      api.put(Service, service);
      api.put(EndpointSlice, slice);
      api.put(Secret, usersSecret('users', 'ann:{PLAIN}one', namespace));
    }
    const tenant = fc.record({
      namespace: fc.constantFrom(...namespaces, 'owner'),
      make: fc.constantFrom(route, route, route, minion),
      type: fc.constantFrom('Exact', 'Prefix', 'ImplementationSpecific', 'regex'),
      path: fc.constantFrom('/', '/a', '/a/', '/a/b'),
      guard: fc.constantFrom(undefined, undefined, 'basic-auth-secret', 'policies'),
      isInvalid: fc.constantFrom(false, false, false, true),
    });
    const hostArbitrary = fc.record({
      isGranted: fc.boolean(),
      hasMaster: fc.boolean(),
      tenants: fc.array(tenant, { minLength: 2, maxLength: 5 }),
    });
    const covers = ({ type, path }, url) => {
      const bare = path.replace(/\/$/, '');
      return type === 'Exact'
        ? url === path
        : type === 'Prefix'
          ? `${url}/`.startsWith(`${bare}/`)
          : url.startsWith(path);
    };
    // An open path may be cut out of a guarded one by being narrower. An expression is as wide as its start.
    const width = ({ type, path }) =>
      type === 'Exact'
        ? 99
        : path.replace(/\/$/, '').length + (type === 'regex' && path.endsWith('/') ? 0.5 : 0);

    // All hosts share one load, which is what makes so many affordable.
    const hosts = await fc.sample(hostArbitrary, {
      seed: Number(process.env.SEED ?? 7),
      numRuns: Number(process.env.RUNS ?? 150),
    });
    const nameOf = ({ isGranted }, index) => `h${index}.${isGranted ? 'granted' : 'private'}.example`;
    for (const [index, host] of hosts.entries()) {
      const name = nameOf(host, index);
      put(
        (host.hasMaster ? master : (...args) => route(args[0], args[1], [], args[2]))(
          `first-${index}`,
          name,
          { namespace: 'owner' },
        ),
        2000,
      );
      for (const [age, { namespace, make, type, path, guard, isInvalid }] of host.tenants.entries()) {
        const annotations = {
          ...(guard && { [guard]: 'users' }),
          ...(isInvalid && { 'lb-method': '?' }),
          ...(type === 'regex' && { 'path-regex': 'case_sensitive' }),
        };
        const paths = [
          type === 'regex' ? ['ImplementationSpecific', `${path}.*`, 'web'] : [type, path, 'web'],
        ];
        put(make(`tenant-${index}-${age}`, name, paths, { namespace, annotations }), 2001 + age);
      }
    }

    const [wrong, statuses] = [[], new Set()];
    try {
      for (const [index, host] of hosts.entries()) {
        const name = nameOf(host, index);
        await eventually(
          async () => (await supervisor.served(name))?.entries.length === host.tenants.length + 1,
        );
        for (const url of ['/', '/x', '/a', '/a/', '/ax', '/a/b', '/a/b/c']) {
          const { status, content } = await client.request(`http://${name}${url}`);
          statuses.add(status);
          if (status !== 200) continue;
          const asked = host.tenants.filter((each) => each.namespace === content && covers(each, url));
          const guarded = Math.max(-1, ...asked.filter(({ guard }) => guard).map(width));
          const hasRight = content === 'owner' || (content === 'guest' && host.isGranted);
          const isOpen = asked.some((each) => !each.guard && !each.isInvalid && width(each) > guarded);
          if (!hasRight || !isOpen) wrong.push({ url, content, ...host });
        }
      }
    } finally {
      for (const backend of backends) backend.stop();
    }
    expect(wrong).toEqual([]);
    // NGINX redirects /a to an ImplementationSpecific /a/.
    expect([...statuses].sort()).toEqual([200, 301, 401, 404, 503]);
  });
});
