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
    const runtime = memoryRuntime(nginx, { cluster, flags: client.flags, settings: { debounce: '1ms' } });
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
      /^http > (upstream > (server|random|hash)|server > location > (if( > return)?|return|rewrite|set|add_header|auth_basic(_user_file)?|client_max_body_size|proxy_(pass|hide_header|set_header|buffering|(connect|read|send)_timeout)))$/;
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
});
