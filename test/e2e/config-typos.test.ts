import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { weir } from '../../src/app/weir.ts';
import { configKindOf, crdsOf, installCrd } from '../../src/streams/index.ts';
import { startControlPlane, TestClient } from '../../src/testing/index.ts';
import { firstValueFrom } from 'rxjs';
import { describeWith } from '../support/suite.ts';

const [crd] = crdsOf(weir, ['config']);

/** For each object in a schema, its path and the least value that has a stray field in that object. */
function* typosIn({ properties, items, additionalProperties, required = [] }, path) {
  if (items) for (const [at, value] of typosIn(items, `${path}[0]`)) yield [at, [value]];
  if (additionalProperties)
    for (const [at, value] of typosIn(additionalProperties, `${path}[a]`)) yield [at, { a: value }];
  if (!properties) return;
  const least = leastOf({ type: 'object', properties, required });
  yield [path, { ...least, mistyped: { env: 'prod' } }];
  for (const [name, field] of Object.entries(properties))
    if (path || name !== 'status')
      for (const [at, value] of typosIn(field, path ? `${path}.${name}` : name))
        yield [at, { ...least, [name]: value }];
}

function leastOf({ type, properties, required = [], items, enum: values }) {
  if (type === 'object') return Object.fromEntries(required.map((name) => [name, leastOf(properties[name])]));
  return type === 'array' ? [leastOf(items)] : (values?.[0] ?? { string: 'a', boolean: true }[type] ?? 1);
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
      () => 'stored',
      (error) => error.message,
    );

  test('is refused in every object, from a client that only warns or does not check', async () => {
    const typos = [...typosIn(crd.spec.versions[0].schema.openAPIV3Schema, '')];
    expect(typos.map(([path]) => path)).toContain('spec.clusterImport.selector.matchExpressions[0]');
    for (const [path, fields] of typos)
      for (const mode of ['Warn', 'Ignore'])
        expect([path, await create(fields, mode)]).toEqual([path, expect.stringContaining('unknown field')]);
  });

  test('is refused in an edit, which leaves the selector as it was', async () => {
    const client = new TestClient(plane.cluster.api);
    const spec = { clusterImport: { selector: { matchLabels: { import: 'yes' } } } };
    await client.apply(kind, { metadata: { name: 'default' }, spec });
    const selector = { matchLabels: null, matchLabel: { import: 'yes' } };
    await expect(client.patch(kind, 'default', { spec: { clusterImport: { selector } } })).rejects.toThrow(
      /spec\.clusterImport\.selector.*Its fields are: matchLabels, matchExpressions/,
    );
    await client.patchStatus(kind, 'default', { observedGeneration: 1 });
    expect((await client.get(kind, 'default')).spec).toEqual(spec);
  });
});
