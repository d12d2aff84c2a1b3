import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { dump } from 'js-yaml';
import { asJson, asText } from '../../src/app/check/report.ts';
import { checkFiles } from '../../src/app/check/run.ts';
import { settingsSchema } from '../../src/reconcilers/ingress/nginx/settings.ts';
import { community, ingressClass, route } from '../support/nginx.ts';
import { cleanEnv, WEIR } from '../support/weir-process.ts';

const folder = mkdtempDisposableSync(join(tmpdir(), 'weir-check-'));
afterAll(() => folder.remove());

const yaml = (...objects) => objects.map((each) => dump(each, { skipInvalid: true })).join('---\n');
const site = (name, annotations = {}, { host = `${name}.test`, path = '/', ...options } = {}) =>
  route(name, host, [['Prefix', path, 'web']], { annotations: community(annotations), ...options });

let count = 0;
async function report(content, settings = {}) {
  const file = join(folder.path, `${count++}.yaml`);
  writeFileSync(file, content);
  return checkFiles([file], 'default', 'default', settingsSchema.parse(settings));
}
const check = async (content, settings = {}) => JSON.parse(asJson(await report(content, settings)));
const lines = ({ findings }) =>
  findings.map(({ verdict, ingress, message }) => `${verdict} ${ingress}: ${message}`);

test('the command reads standard input or a folder with no cluster, and its exit code says how it went', () => {
  const run = (input, ...args) =>
    spawnSync(process.execPath, [WEIR, 'check', ...args], { input, env: cleanEnv(), encoding: 'utf8' });
  const guarded = site('a', { 'auth-tls-secret': 'shop/ca' }, { namespace: '' });
  expect(run(yaml(guarded), '-f', '-', '-n', 'shop')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('0 refused'),
  });
  mkdirSync(join(folder.path, 'chart', 'templates'), { recursive: true });
  writeFileSync(join(folder.path, 'chart', 'templates', 'ingress.yml'), yaml(guarded));
  writeFileSync(join(folder.path, 'chart', 'NOTES.txt'), '{{');
  const { status, stdout } = run('', '-f', join(folder.path, 'chart'), '-o', 'json');
  expect([status, JSON.parse(stdout).counts]).toEqual([2, { checked: 1, refused: 1, differs: 0, new: 0 }]);
  expect(run('a: [', '-f', '-')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^.*standard input: .*\n$/),
  });
});

const two = [site('a'), site('b', { 'enable-modsecurity': 'true' })];
test.each([
  ['documents', `# Source: chart\n---\n---\n${yaml(...two)}---\n# nothing\n`],
  ['a BOM and CRLF', `\uFEFF${yaml(...two).replaceAll('\n', '\r\n')}`],
  ['a List in JSON', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: two })],
  [
    "the server's own list",
    JSON.stringify({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'IngressList',
      items: two.map(({ metadata, spec }) => ({ metadata, spec })),
    }),
  ],
  [
    'nulls',
    yaml(
      ...two.map((each) => ({
        ...each,
        metadata: { ...each.metadata, labels: null },
        spec: { ...each.spec, tls: null },
      })),
    ),
  ],
])('%s give the same result', async (_, content) => {
  expect((await check(content)).counts).toEqual({ checked: 2, refused: 1, differs: 0, new: 0 });
});

test.each([
  ['', {}],
  [yaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }), {}],
  [yaml(site('a'), ingressClass('nginx', 'traefik.io/ingress-controller')), {}],
  [yaml(site('a')), { namespaces: ['shop'] }],
])('input %# has nothing to check, and does not pass', async (content, settings) => {
  expect(asText(await report(content, settings))).toMatch(/^problem {2}input {2}nothing was checked/);
});

test.each([
  [(text) => text.replace("'true'", 'true'), 'put it in quotes'],
  [(text) => text.replace('networking.k8s.io/v1', 'extensions/v1beta1'), 'must be networking.k8s.io/v1'],
  [(text) => text.replace('kind: Ingress', 'kind: Ingres'), 'must be Ingress'],
  [(text) => text.replace('pathType', 'pathtype'), 'pathtype'],
  [(text) => text.replace('a.test', 'A.test'), 'lower case'],
])('an Ingress that the API server would reject is refused: %#', async (spoil, why) => {
  expect(lines(await check(spoil(yaml(site('a', { 'ssl-redirect': 'true' })))))).toEqual([
    expect.stringMatching(new RegExp(`^refused default/a: .*${why}`)),
  ]);
});

test('a tenant cannot become a granted authentication service by claiming its name', async () => {
  const nginx = { targetGrants: [{ namespaces: ['default'], targets: ['*.example.com'] }] };
  const config = {
    apiVersion: 'kube-weir.dev/v1alpha1',
    kind: 'WeirConfig',
    metadata: { name: 'default' },
    spec: { nginx },
  };
  const objects = [
    site('a', { 'auth-url': 'https://id.example.com/' }),
    site('b', {}, { host: 'id.example.com', namespace: 'evil' }),
  ];
  expect(lines(await check(yaml(config, ...objects)))).toEqual([
    expect.stringContaining('The certificate of id.example.com is verified'),
  ]);
});

test('it covers each class, and prints grants under which nothing is refused', async () => {
  const objects = [
    site('shop'),
    site(
      'cart',
      { 'auth-url': 'http://sso.auth.svc.cluster.local/check' },
      { host: 'shop.test', path: '/cart', namespace: 'cart' },
    ),
    site(
      'blog',
      { 'auth-url': 'https://id.example.com/check', 'server-alias': 'shop.test' },
      { namespace: 'blog' },
    ),
    ingressClass('f5'),
    site('one', {}, { host: 'cafe.test', ingressClassName: 'f5' }),
    site('two', { 'proxy-body-size': '1m' }, { host: 'cafe.test', path: '/tea', ingressClassName: 'f5' }),
    route('cloud', 'cloud.test', [['Prefix', '/', 'web']], {
      ingressClassName: 'alb',
      annotations: { 'alb.ingress.kubernetes.io/listen-ports': '{' },
    }),
  ];
  const result = await check(yaml(...objects));
  expect(lines(result)).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^new default.two: It shares cafe.test with default.one/),
      expect.stringMatching(/^differs default.two: .*proxy-body-size takes effect/),
      expect.stringMatching(/^refused cart.cart: Host shop.test belongs to namespace default/),
      expect.stringMatching(/^refused default.cloud: .*listen-ports/),
    ]),
  );
  expect(result.weirConfigs.map(({ spec }) => spec.nginx)).toEqual([
    { ingressClass: 'f5' },
    {
      ingressClass: 'nginx',
      grants: expect.arrayContaining(
        ['blog', 'cart'].map((name) => ({ namespaces: [name], groups: ['shop.test'] })),
      ),
      targetGrants: [
        { namespaces: ['blog'], targets: ['id.example.com'] },
        { namespaces: ['cart'], targets: ['auth/sso'] },
      ],
    },
  ]);
  const granted = await check(yaml(...objects.slice(0, 2), result.weirConfigs[1]));
  expect([granted.passed, granted.counts.refused]).toEqual([true, 0]);
});
