import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import * as z from 'zod';
import { weir } from '../../src/app/weir.ts';
import { configKindOf, crdsOf, installCrd, labelSelectorSchema } from '../../src/streams/index.ts';
import { PRESERVE } from '../../src/streams/crd/open-api.ts';
import { translate } from '../../src/streams/crd/translate.ts';
import { baseFrom, decide } from '../../src/streams/host/settings.ts';
import { startControlPlane, TestClient } from '../../src/testing/index.ts';
import { describeWith } from '../support/suite.ts';

const [crd] = crdsOf(weir, ['config']);

/** For each object in a schema, its path and the least value that has a stray field in that object. */
function* typosIn({ properties, items, additionalProperties, required = [], [PRESERVE]: isOpen }, path) {
  if (items) for (const [at, value] of typosIn(items, `${path}[0]`)) yield [at, [value]];
  if (additionalProperties)
    for (const [at, value] of typosIn(additionalProperties, `${path}[a]`)) yield [at, { a: value }];
  if (!properties || isOpen) return;
  const least = leastOf({ type: 'object', properties, required });
  yield [path, { ...least, mistyped: { env: 'prod' } }];
  for (const [name, field] of Object.entries(properties))
    if (path || name !== 'status')
      for (const [at, value] of typosIn(field, path ? `${path}.${name}` : name))
        yield [at, { ...least, [name]: value }];
}

function leastOf({ type, properties, required = [], items, enum: values }) {
  if (type === 'object') return Object.fromEntries(required.map((name) => [name, leastOf(properties[name])]));
  return type === 'array' ? [leastOf(items)] : (values?.[0] ?? { string: 'abc', boolean: true }[type] ?? 1);
}

describeWith([], 'a mistyped field in the WeirConfig', () => {
  const kind = configKindOf(weir);
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane();
    await installCrd(plane.cluster, crd);
  });
  afterAll(() => plane?.stop());

  const create = (fields, fieldValidation) =>
    firstValueFrom(
      plane.cluster.send({
        verb: 'create',
        kind,
        query: { fieldValidation, dryRun: 'All' },
        body: { apiVersion: 'kube-weir.dev/v1alpha1', kind: kind.kind, metadata: { name: 'a' }, ...fields },
      }),
    ).then(
      // What the server cannot refuse, it must keep for the host to find.
      (stored) =>
        weir.reconcilers
          .map((each) => decide(each, baseFrom(each, {}, 'default'), undefined, stored).error)
          .join(),
      (error) => error.message,
    );

  test('is refused in every object, from a client that only warns or does not check', async () => {
    const typos = [...typosIn(translate(kind.kind, kind.definition.schema, false).openApi, '')];
    expect(typos.map(([path]) => path)).toContain('spec.clusterImport.cluster.selector.matchExpressions[0]');
    for (const [path, fields] of typos)
      for (const mode of ['Warn', 'Ignore'])
        expect([path, await create(fields, mode)]).toEqual([
          path,
          expect.stringMatching(/has an unknown field|mistyped is not a known field/),
        ]);
  });

  test('in a list within a list is reported by the host', async () => {
    const settings = z.object({ rules: z.array(z.object({ only: labelSelectorSchema })) });
    const reconciler = { section: 'guard', summary: '', settings, rules: [] };
    const config = { apiVersion: 'example.com/v1', kind: 'GuardConfig' };
    const program = { name: 'guard', config, reconcilers: [reconciler] };
    await installCrd(plane.cluster, crdsOf(program)[0]);
    const only = { matchExpressions: [{ key: 'a', operator: 'Exists', value: ['b'] }] };
    const stored = await new TestClient(plane.cluster.api).apply(configKindOf(program), {
      metadata: { name: 'default' },
      spec: { guard: { rules: [{ only }] } },
    });
    expect(decide(reconciler, baseFrom(reconciler, {}, 'default'), undefined, stored)).toEqual({
      error: 'guard.rules.0.only.matchExpressions.0.value is not a known field',
    });
  });

  test('is refused in an edit, which leaves the selector as it was', async () => {
    const client = new TestClient(plane.cluster.api);
    const spec = { clusterImport: { cluster: { selector: { matchLabels: { import: 'yes' } } } } };
    await client.apply(kind, { metadata: { name: 'default' }, spec });
    const selector = { matchLabels: null, matchLabel: { import: 'yes' } };
    await expect(
      client.patch(kind, 'default', { spec: { clusterImport: { cluster: { selector } } } }),
    ).rejects.toThrow(
      /spec\.clusterImport\.cluster\.selector.*Its fields are: matchLabels, matchExpressions/,
    );
    await client.patchStatus(kind, 'default', { observedGeneration: 1 });
    expect((await client.get(kind, 'default')).spec).toEqual(spec);
  });
});
