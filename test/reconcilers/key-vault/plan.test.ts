import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { AzureKeyVaultSecret } from '../../../src/reconcilers/key-vault/kind.ts';
import { dataOf } from '../../../src/reconcilers/key-vault/output.ts';
import { planOutput } from '../../../src/reconcilers/key-vault/plan.ts';
import { ownerReference } from '../../../src/streams/index.ts';

const name = { field: 'secret', namespace: 'ns', name: 'out' };
const encoded = (data) => Object.entries(data).map(([key, value]) => [key, btoa(value)]);
const source = (id, data, { type = 'Opaque', ...metadata } = {}) => ({
  resource: { metadata: { name: id, uid: `uid-${id}`, ...metadata } },
  type,
  content: data && {
    data: new Map(encoded(data)),
    version: JSON.stringify(data),
    hash: JSON.stringify(data),
  },
});
const existing = (data, metadata = {}, type = 'Opaque') => ({
  metadata: { name: 'out', namespace: 'ns', ...metadata },
  type,
  data: Object.fromEntries(encoded(data)),
});
const plan = (current, ...sources) => planOutput({ name, current, sources });
const text = (output, field = 'secret') =>
  Object.fromEntries([...dataOf(field, output)].map(([key, value]) => [key, atob(value)]));
const owners = (output) => output.metadata.ownerReferences.map((owner) => owner.name);

test('sources merge into one output, which they own and which goes with the last', () => {
  const { next, results } = plan(undefined, source('b', { y: '2' }), source('a', { x: '1' }));
  expect(text(next)).toEqual({ x: '1', y: '2' });
  expect(owners(next)).toEqual(['a', 'b']);
  expect(results.get('a').change).toBe('created');
  expect(text(plan(next, source('b', { y: '2' })).next)).toEqual({ y: '2' });
  expect(plan(next).next).toBeUndefined();
});

test('an output with another owner is emptied, not deleted', () => {
  const { next } = plan(undefined, source('a', { x: '1' }));
  next.metadata.ownerReferences.push({ apiVersion: 'v1', kind: 'Pod', name: 'pod', uid: 'pod' });
  expect(owners(plan(next).next)).toEqual(['pod']);
});

test('a new version with the same value changes nothing', () => {
  const { next } = plan(undefined, source('a', { x: '1' }));
  const again = source('a', { x: '1' });
  again.content = { ...again.content, version: 'later', hash: 'later' };
  expect(plan(next, again)).toEqual({ next, results: new Map([['a', { hash: '{"x":"1"}' }]]) });
});

test('a key stays with whoever has it, and two sources can swap keys', () => {
  const { next } = plan(undefined, source('a', { x: 'a' }), source('b', { y: 'b' }));
  const clash = plan(next, source('a', { y: 'a' }), source('b', { y: 'b' }));
  expect(text(clash.next)).toEqual({ x: 'a', y: 'b' });
  expect(clash.results.get('a').error.message).toBe('key y of Secret out is written by b');
  expect(text(plan(next, source('a', { y: 'a' }), source('b', { x: 'b' })).next)).toEqual({ x: 'b', y: 'a' });
});

test("someone else's typed Secret, and a change of type, are refused", () => {
  const type = 'kubernetes.io/tls';
  const theirs = existing({ 'tls.crt': 'c', 'tls.key': 'k' }, {}, type);
  const ours = plan(undefined, source('a', { x: '1' })).next;
  for (const current of [theirs, ours]) {
    const { next, results } = plan(current, source('a', { 'tls.crt': '1', 'tls.key': '2' }, { type }));
    expect(next).toEqual(current);
    expect(results.get('a').error.reason).toBe('ErrResourceExists');
  }
});

test('a copy of an output under another name is not ours', () => {
  const { next } = plan(undefined, source('a', { x: '1' }));
  const copy = { ...next, metadata: { ...next.metadata, namespace: 'elsewhere' } };
  expect(plan(copy).next).toBe(copy);
});

test('a takeover drops the owner while keys cannot be told apart, and restores it when all are ours', () => {
  const ownerReferences = [ownerReference(AzureKeyVaultSecret, source('a').resource)];
  const { next } = plan(existing({ x: '1' }, { ownerReferences }), source('a', undefined));
  expect(owners(next)).toEqual([]);
  expect(owners(plan(next, source('a', { x: '1' })).next)).toEqual(['a']);
  expect(owners(plan(next, source('a', { y: '1' })).next)).toEqual([]);
});

test('labels and annotations follow the resource, even in an outage, but for tracking metadata', () => {
  const labels = {
    app: 'shop',
    'app.kubernetes.io/instance': 'x',
    'argocd.argoproj.io/secret-type': 'repository',
  };
  const annotations = {
    note: 'n',
    'argocd.argoproj.io/tracking-id': 'x',
    'meta.helm.sh/release-name': 'x',
    'kube-weir.dev/refresh': '1',
  };
  const { next } = plan(undefined, source('a', { x: '1' }, { labels, annotations }));
  expect(Object.keys(next.metadata.labels)).toEqual(['app', 'argocd.argoproj.io/secret-type']);
  expect(Object.keys(next.metadata.annotations)).toEqual(['note', 'kube-weir.dev/key-vault']);
  const edited = plan(next, source('a', undefined, { labels: { app: 'blog' } }));
  expect(edited.next.metadata.labels).toEqual({ app: 'blog' });
  expect(edited.results.get('a').change).toBeUndefined();
});

test("a ConfigMap takes bytes in binaryData, and others' keys stay where they are", () => {
  const current = {
    metadata: { name: 'out', namespace: 'ns', annotations: { 'kube-weir.dev/allow-overwrite': '*' } },
    data: { n: 'mangled' },
    binaryData: { theirs: btoa('text') },
  };
  const { next } = planOutput({
    name: { ...name, field: 'configMap' },
    current,
    sources: [source('a', { n: '\xff', t: 'a' })],
  });
  expect([next.data, next.binaryData]).toEqual([{ t: 'a' }, { theirs: btoa('text'), n: btoa('\xff') }]);
});

test('over any history, a plan settles at once, gives each key one writer, and loses nothing foreign', () => {
  const content = fc.option(
    fc.dictionary(fc.constantFrom('x', 'y', 'z', '__proto__'), fc.constantFrom('1', '2')),
    { nil: undefined },
  );
  const step = fc.record({
    contents: fc.dictionary(fc.constantFrom('a', 'b', 'c'), content),
    addsForeign: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.boolean(), fc.array(step, { maxLength: 8 }), (isAdopted, steps) => {
      let current = isAdopted ? existing({}) : undefined;
      let hasForeign = false;
      for (const { contents, addsForeign } of steps) {
        if (current && addsForeign)
          [current, hasForeign] = [{ ...current, data: { ...current.data, theirs: btoa('t') } }, true];
        const sources = Object.entries(contents).map(([id, data]) =>
          source(id, data, { labels: { by: id } }),
        );
        const { next, results } = plan(current, ...sources);

        const accepted = sources.filter(
          ({ resource, content }) => content && !results.get(resource.metadata.name).error,
        );
        const written = accepted.flatMap(({ content }) => [...content.data]);
        expect(new Map(written).size).toBe(written.length);
        for (const [key, value] of written) expect(dataOf('secret', next).get(key)).toBe(value);
        if (hasForeign) expect(text(next).theirs).toBe('t');
        if (hasForeign || isAdopted) expect(next.metadata.ownerReferences ?? []).toEqual([]);
        if (sources.length === 0) expect(Object.keys(text(next))).toEqual(hasForeign ? ['theirs'] : []);
        expect(plan(next, ...sources).next).toEqual(next);
        current = next;
      }
    }),
    { seed: 5, numRuns: 500 },
  );
});
