import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import * as z from 'zod';
import {
  cel,
  configKindOf,
  crdOf,
  crdsOf,
  defineCustomKind,
  defineReconciler,
  installCrd,
  listMap,
  runProgram,
} from '../../src/streams/index.ts';
import { deferredChecks } from '../../src/streams/crd/custom-kind.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { clientFor } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { describeWith } from '../support/suite.ts';

const kindOf = (kind, schema, more = {}) =>
  defineCustomKind({
    apiVersion: 'example.com/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope: 'Namespaced',
    schema,
    ...more,
  });
const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree).optional();
  },
});
const source = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('git'),
    url: z.string().startsWith('https://'),
    depth: z.int().min(1).optional(),
  }),
  z.object({ type: z.literal('image'), url: z.string().max(5), tag: z.string() }),
]);

// For each shape, values of which zod accepts some and refuses some.
const IN_THE_CRD = {
  source: [
    source,
    { type: 'git', url: 'https://a' },
    { type: 'git', url: 'a' },
    { type: 'image', url: 'a', tag: 'b' },
    { type: 'image', url: 'a' },
    { type: 'zip', url: 'a' },
    { type: 'git', url: 'https://a', depth: 0 },
  ],
  sources: [
    z.array(source),
    [{ type: 'image', url: 'a', tag: 'b' }],
    [{ type: 'image', url: 'too long', tag: 'b' }],
  ],
  either: [z.union([z.object({ a: z.int() }), z.object({ b: z.string() })]), { a: 1 }, { b: 'x' }, {}],
  hostname: [z.hostname(), 'a.example.com', 'EXAMPLE.com.', '-a.com', 'a b', `${'a'.repeat(64)}.com`],
  json: [z.object({ any: z.json() }), { any: { a: [1, null] } }, { any: 'x' }, { any: null }, {}],
  literals: [z.union([z.literal('a'), z.literal('b')]), 'a', 'c'],
  numbers: [z.literal([1, 2]), 2, 3, '1'],
  maybe: [z.enum(['a']).nullable(), 'a', null, 'b'],
  orNull: [z.union([z.int(), z.null()]), 1, null, 1.5],
  bounds: [z.number().gt(0).lte(1), 0, 0.5, 1, 2],
  steps: [z.int32().multipleOf(5), 10, 11, 2 ** 31 + 2],
  patterns: [z.string().regex(/^a/i).endsWith('.z').length(4), 'Ab.z', 'bb.z', 'abcz', 'abc.z'],
  percent: [z.union([z.int().min(1), z.string().regex(/^\d+%$/)]), 1, 0, '5%', '5'],
  email: [z.email(), 'a@example.com', 'a..b@example.com', 'a'],
  uuid: [z.uuid(), '123e4567-e89b-42d3-a456-426614174000', '123'],
  time: [z.iso.datetime(), '2027-01-05T10:00:00Z', '2027-02-30T10:00:00Z', 'soon'],
  address: [z.ipv4(), '192.0.2.1', '192.0.2.256'],
  template: [z.templateLiteral([z.int(), 'Mi']), '5Mi', '5Gi'],
  pair: [z.tuple([z.int(), z.int()]), [1, 2], [1], [1, 2, 3]],
  map: [z.record(z.string(), z.int()), { a: 1 }, { a: 'x' }],
  both: [z.object({ a: z.int() }).and(z.object({ b: z.int() })), { a: 1, b: 1 }, { a: 1 }],
};
const AT_ADMISSION = {
  refined: [
    z.object({ min: z.int(), max: z.int() }).refine(({ min, max }) => min <= max, 'min is above max'),
    { min: 1, max: 2 },
    { min: 2, max: 1 },
  ],
  lookahead: [z.string().regex(/^(?!admin)/), 'user', 'admin'],
  url: [z.url(), 'https://example.com', 'example'],
  mixed: [z.union([z.boolean(), z.array(z.string())]), true, ['a'], 'a'],
  tuple: [z.tuple([z.string(), z.int()]), ['a', 1], [1, 'a']],
  keys: [z.record(z.string().regex(/^x/), z.int()), { x: 1 }, { y: 1 }],
  piped: [z.string().transform(Number).pipe(z.number().max(5)), '5', '6'],
  tree: [tree, { name: 'a', children: [{ name: 'b' }] }, { name: 'a', children: [{ children: [] }] }],
  catchall: [z.object({ a: z.string() }).catchall(z.int()), { a: 'x', b: 1 }, { a: 'x', b: 'y' }],
};
const specOf = (shapes) =>
  z.object({
    spec: z.object(
      Object.fromEntries(Object.entries(shapes).map(([name, [schema]]) => [name, schema.optional()])),
    ),
  });

test.each([
  [z.date(), 'z.date()'],
  [z.bigint(), 'z.bigint()'],
  [z.map(z.string(), z.string()), 'z.map()'],
  [z.custom(), 'z.custom()'],
  [z.string().default(() => crypto.randomUUID()), 'a default that differs each time'],
  [
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('a'), n: z.int().default(1) }),
      z.object({ type: z.literal('b') }),
    ]),
    'a default for n in only some options of a union',
  ],
])('a shape that no CRD can hold is refused by name: %#', (schema, what) => {
  expect(() =>
    kindOf('Bad', z.object({ spec: z.object({ list: z.array(z.object({ field: schema })) }) })),
  ).toThrow(`Bad: spec.list[].field has ${what}`);
});

describeWith([], 'custom kinds on a real API server', () => {
  const Translated = kindOf('Translated', specOf(IN_THE_CRD));
  const Admitted = kindOf('Admitted', specOf(AT_ADMISSION));
  const Extra = kindOf(
    'Extra',
    z.object({
      spec: cel(
        z.object({
          replicas: z.int().default(1),
          max: z.int().default(9),
          ports: listMap(z.object({ name: z.string() }), 'name').optional(),
        }),
        {
          rule: 'self.replicas <= self.max',
          message: 'too many replicas',
        },
      ).prefault({}),
      status: z.object({ replicas: z.int() }).optional(),
    }),
    { scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' } },
  );
  const holding = (...kinds) => ({
    name: 'shapes',
    config: { apiVersion: 'example.com/v1', kind: 'ShapesConfig' },
    reconcilers: [
      defineReconciler({
        section: 'shapes',
        summary: '',
        settings: z.object({}),
        rules: [],
        crds: { family: 'shapes', kinds },
        run: () => [],
      }),
    ],
  });
  const program = holding(Translated, Admitted, Extra);
  let plane, client, running;

  beforeAll(async () => {
    plane = await startControlPlane();
    client = clientFor(plane.cluster);
    await Promise.all(crdsOf(program).map((crd) => installCrd(plane.cluster, crd)));
    const local = '127.0.0.1:0';
    running = await runProgram(program, {
      kubeconfig: plane.kubeconfig,
      httpAddress: local,
      debugAddress: local,
      webhookAddress: local,
      webhookHost: '127.0.0.1',
    });
    await client.create(configKindOf(program), {
      metadata: { name: 'default' },
      spec: { logLevel: 'error' },
    });
    await eventually(() =>
      expect(tryOut(Admitted, { lookahead: 'admin' })).rejects.toThrow('denied the request: spec.lookahead'),
    );
  });
  afterAll(async () => {
    await running?.stop();
    await plane?.stop();
  });

  const tryOut = (kind, spec) =>
    firstValueFrom(
      plane.cluster.api.request({
        verb: 'create',
        kind,
        namespace: 'default',
        query: { dryRun: 'All' },
        body: { apiVersion: 'example.com/v1', kind: kind.kind, metadata: { name: 'a' }, spec },
      }),
    );

  test('only the shapes that need it are left to admission', () => {
    expect(deferredChecks(Translated)).toEqual([]);
    expect([...new Set(deferredChecks(Admitted).map((check) => /^spec\.(\w+)/.exec(check)[1]))]).toEqual(
      Object.keys(AT_ADMISSION),
    );
  });

  test.each([
    ...Object.entries(IN_THE_CRD).map(([name, shape]) => [name, Translated, shape]),
    ...Object.entries(AT_ADMISSION).map(([name, shape]) => [name, Admitted, shape]),
  ])('the server stores just what zod accepts: %s', async (name, kind, [schema, ...values]) => {
    const expected = values.map((value) => (schema.safeParse(value).success ? value : 'refused'));
    const refused = (error) => ([403, 422].includes(error.code) ? 'refused' : error);
    expect(
      await Promise.all(
        values.map((value) => tryOut(kind, { [name]: value }).then(({ spec }) => spec[name], refused)),
      ),
    ).toEqual(expected);
    expect(new Set(expected.map((each) => each === 'refused')).size).toBe(2);
  });

  test('CEL rules, list-map keys, defaults and the scale subresource work', async () => {
    await expect(tryOut(Extra, { replicas: 10 })).rejects.toThrow('too many replicas');
    await expect(tryOut(Extra, { ports: [{ name: 'a' }, { name: 'a' }] })).rejects.toThrow('Duplicate value');
    await client.create(Extra, { metadata: { name: 'a', namespace: 'default' } });
    await firstValueFrom(
      plane.cluster.api.request({
        verb: 'patch',
        kind: Extra,
        namespace: 'default',
        name: 'a',
        subresource: 'scale',
        body: { spec: { replicas: 3 } },
      }),
    );
    expect((await client.get(Extra, 'default/a')).spec).toEqual({ replicas: 3, max: 9 });
  });

  test('an install refuses to drop a version that is served or stored', async () => {
    const install = (more) =>
      installCrd(plane.cluster, crdsOf(holding(kindOf('Aging', z.object({}), more)), ['shapes'])[0]);
    await install({ alsoServed: ['v1beta1'] });
    await expect(install({})).rejects.toThrow(
      'agings.example.com would lose v1beta1, which is served or stored',
    );
    expect(await install({ apiVersion: 'example.com/v2', alsoServed: ['v1', 'v1beta1'] })).toBe('updated');
    expect(crdOf(Extra).spec.conversion).toBeUndefined();
  });
});
