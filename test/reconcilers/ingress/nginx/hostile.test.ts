import { readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { nginx } from '../../../../src/reconcilers/ingress/nginx/index.ts';
import { nginxPipeline } from '../../../../src/reconcilers/ingress/nginx/pipeline.ts';
import { ANNOTATIONS } from '../../../../src/reconcilers/ingress/nginx/dialects/annotations.ts';
import { parseIngress } from '../../../../src/reconcilers/ingress/nginx/plan/parse-ingress.ts';
import { EndpointSlice, Ingress, IngressClass, Secret, Service } from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { ingressesOf } from '../../../e2e/nginx/cases.ts';
import * as guards from '../../../e2e/nginx/guards.ts';
import * as org from '../../../e2e/nginx/nginx-org.ts';
import * as routing from '../../../e2e/nginx/routing.ts';
import * as transport from '../../../e2e/nginx/transport.ts';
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

/** The annotations of each end-to-end case, so that every name has a good value and all that it needs to take effect. */
const goodSets = [routing, guards, transport, org]
  .flatMap(({ cases }) => cases.flatMap((each) => ingressesOf(each, 'good.test')))
  .map(({ metadata }) => Object.entries(metadata.annotations))
  .filter(
    (entries) =>
      entries.length > 0 &&
      entries.every(
        ([name, value]) =>
          ANNOTATIONS.has(name) &&
          !/good\.test|example\.com|192\.0|^(master|minion)$/.test(value) &&
          !/alias|www|policies/.test(name),
      ),
  )
  .map((entries) =>
    entries.map(([name, value]) => [
      name,
      value.replaceAll('default', 'evil').replace(/\/\/(auth|b|c)\b/, '//web'),
    ]),
  );

/** A good set, with hostile text somewhere in one of its values. Half the time that text is quoted for a snippet. */
const spoiled = fc
  .tuple(fc.constantFrom(...goodSets), fc.nat(), fc.nat(), hostile, fc.boolean())
  .map(([entries, which, where, text, isEscaped]) =>
    entries.map(([name, value], position) => {
      if (position !== which % entries.length) return [name, value];
      const at = where % 3 === 0 ? value.length : where % (value.length + 1);
      const added = isEscaped && name.includes('snippet') ? text.replace(/["'\\]/g, '\\$&') : text;
      return [name, value.slice(0, at) + added + value.slice(at)];
    }),
  );

const quoted = hostile.map((text) => `"${text.replace(/["\\]/g, '\\$&')}"`);
const snippet = fc
  .tuple(
    fc.constantFrom(
      'add_header X-A',
      'proxy_set_header X-A',
      'return 200',
      'return 302',
      'rewrite ^/a',
      'more_set_headers',
      'proxy_hide_header',
      'deny',
      'rewrite',
    ),
    quoted,
    fc.constantFrom(';', ';', ' /a;', ' break;'),
    fc.constantFrom(
      'location-snippets',
      'server-snippets',
      'nginx.ingress.kubernetes.io/configuration-snippet',
    ),
  )
  .map(([start, text, end, name]) => [[name, `${start} ${text}${end}`]]);

const many = (arbitrary, length) => fc.array(arbitrary, { minLength: length, maxLength: length });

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
  annotations: fc.constantFrom(
    [],
    [['path-regex', 'case_sensitive']],
    [['nginx.ingress.kubernetes.io/use-regex', 'true']],
    [['rewrites', 'serviceName=web rewrite=/to/']],
  ),
});
const annotated = fc.record({
  host: fc.constant('c.evil.test'),
  paths: fc.constant([['Prefix', '/']]),
  annotations: fc.oneof(spoiled, spoiled, snippet),
});

/** The tokens of a configuration that are not in quotes, by NGINX's rules, and how many blocks stay open. */
function structureOf(config) {
  const tokens = config.match(/#.*|[;{}]|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|(?:\\[^]|\$\{|[^\s;{\\])+/g);
  const count = (wanted) => tokens.filter((token) => token === wanted).length;
  return { bare: tokens.filter((token) => !/^["']/.test(token)), open: count('{') - count('}') };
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
    running = nginxPipeline(runtime).subscribe();
    supervisor = runtime.service(() => undefined);
  });
  afterAll(async () => {
    running?.unsubscribe();
    await supervisor?.stop();
    web?.stop();
  });

  test('put no text outside quotes, and take no other host down', async () => {
    await eventually(() => supervisor.isReady());
    const seen = { served: 0, refused: 0, rejected: 0, quoted: 0 };
    let round = 0;

    await fc.assert(
      fc.asyncProperty(many(intruder, 16), many(annotated, 100), async (some, others) => {
        const written = [...some, ...others].map(({ host, paths, annotations }, index) => {
          const make = host === 'shared.test' ? minion : route;
          const own = host.endsWith('evil.test') ? `${index}${host}` : host;
          const options = { namespace: 'evil', annotations: Object.fromEntries(annotations) };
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
            written.flatMap((ingress) => parseIngress(ingress).hosts.map((host) => entryOf(ingress, host))),
          );
          return found.every(Boolean) && found;
        });
        for (const { error } of entries)
          seen[!error ? 'served' : error.message.startsWith('NGINX') ? 'rejected' : 'refused']++;

        const config = await loadedConfig();
        const { bare, open } = structureOf(config);
        expect([open, bare.filter((token) => /injected|nonesuch|é|xxxx|["'#\\]/.test(token))]).toEqual([
          0,
          [],
        ]);
        seen.quoted += config.split('injected').length - 1;
        const upgrading = { headers: { upgrade: 'websocket' } };
        expect((await client.request('http://victim.test/x', upgrading)).echo?.headers.upgrade).toBe(
          'websocket',
        );
        expect(await client.status('http://unknown.example/x')).toBe(404);
        await eventually(async () => (await client.status(`http://shared.test${honest}`)) === 200);
        for (const { metadata } of written.slice(0, -1)) api.remove(Ingress, metadata);
      }),
      { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 12), endOnFailure: true },
    );
    // Each way out was taken: served, refused by the plan, rejected by NGINX, and put in quotes.
    expect(Object.entries(seen).filter(([, count]) => count === 0)).toEqual([]);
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
    const GUARDS = {
      'basic-auth-secret': 'users',
      policies: 'absent',
      'nginx.ingress.kubernetes.io/whitelist-source-range': '10.0.0.1',
    };
    const tenant = fc.record({
      namespace: fc.constantFrom(...namespaces, 'owner'),
      make: fc.constantFrom(route, route, route, minion),
      type: fc.constantFrom('Exact', 'Prefix', 'ImplementationSpecific', 'regex', 'use-regex'),
      path: fc.constantFrom('/', '/a', '/a/', '/a/b'),
      guard: fc.constantFrom(undefined, undefined, undefined, ...Object.keys(GUARDS)),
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
        : path.replace(/\/$/, '').length + (type.endsWith('regex') && path.endsWith('/') ? 0.5 : 0);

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
          ...(guard && { [guard]: GUARDS[guard] }),
          ...(isInvalid && { 'lb-method': '?' }),
          ...(type === 'regex' && { 'path-regex': 'case_sensitive' }),
          ...(type === 'use-regex' && { 'nginx.ingress.kubernetes.io/use-regex': 'true' }),
        };
        const paths = [
          type.endsWith('regex') ? ['ImplementationSpecific', `${path}.*`, 'web'] : [type, path, 'web'],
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
        for (const url of ['/', '/x', '/a', '/a/', '/ax', '/a/b', '/a/b/c', '/A/', '/A/B']) {
          const { status, content } = await client.request(`http://${name}${url}`);
          statuses.add(status);
          if (status !== 200) continue;
          const asked = host.tenants.filter(
            (each) => each.namespace === content && covers(each, url.toLowerCase()),
          );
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
    expect([...statuses].sort()).toEqual([200, 301, 401, 403, 404, 503]);
  });
});
