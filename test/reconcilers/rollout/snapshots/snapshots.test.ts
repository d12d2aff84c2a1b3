import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { clusterKinds } from '../../../../src/reconcilers/rollout/model/kinds.ts';
import {
  HASH,
  hashOf,
  holds,
  manifestsIn,
  partNames,
  snapshotOf,
} from '../../../../src/reconcilers/rollout/snapshots/format.ts';
import { withoutAssignedFields } from '../../../../src/reconcilers/rollout/snapshots/authored.ts';
import { compareApplyOrder } from '../../../../src/reconcilers/rollout/snapshots/manifest.ts';
import { overridesFor } from '../../../../src/reconcilers/rollout/snapshots/overrides.ts';
import { parseYamlDocuments } from '../../../../src/streams/index.ts';

const object = (kind, fields = {}, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  metadata: { name: 'web', namespace: 'shop' },
  ...fields,
});

test('a manifest loses what the hub assigned, and keeps the finalizers that its author wrote', () => {
  const kept = { name: 'web', namespace: 'shop', labels: { a: 'b' }, finalizers: ['test/hold'] };
  const assigned = {
    uid: 'u',
    resourceVersion: '1',
    generation: 2,
    ownerReferences: [{}],
    finalizers: ['test/hold', 'hub/operator'],
    managedFields: [
      {
        manager: 'helm',
        fieldsV1: {
          'f:metadata': { 'f:finalizers': { 'v:"test/hold"': {} } },
          'f:spec': { 'f:replicas': {} },
        },
      },
      { manager: 'operator', fieldsV1: { 'f:metadata': { 'f:finalizers': { 'v:"hub/operator"': {} } } } },
    ],
    annotations: { 'deployment.kubernetes.io/revision': '3' },
  };
  const deployment = object(
    'Deployment',
    { metadata: { ...kept, ...assigned }, spec: { replicas: 2 }, status: {} },
    'apps/v1',
  );
  expect(withoutAssignedFields(deployment)).toEqual(
    object('Deployment', { metadata: kept, spec: { replicas: 2 } }, 'apps/v1'),
  );
  expect(deployment.metadata.annotations).toEqual({ 'deployment.kubernetes.io/revision': '3' });
});

test('a Service loses its addresses and node ports, unless it is headless', () => {
  const spec = (clusterIP) =>
    withoutAssignedFields(
      object('Service', {
        spec: { clusterIP, clusterIPs: [clusterIP], ports: [{ port: 80, nodePort: 30080 }] },
      }),
    ).spec;
  expect(spec('192.0.2.1')).toEqual({ ports: [{ port: 80 }] });
  expect(spec('None')).toEqual({ clusterIP: 'None', clusterIPs: ['None'], ports: [{ port: 80 }] });
});

test('a Job loses its generated selector, and a claim the volume that the hub bound it to', () => {
  const labels = () => ({ 'batch.kubernetes.io/controller-uid': 'u', app: 'web' });
  const job = object(
    'Job',
    { spec: { selector: { matchLabels: labels() }, template: { metadata: { labels: labels() } } } },
    'batch/v1',
  );
  expect(JSON.stringify(withoutAssignedFields(job))).not.toContain('controller-uid');
  const annotations = {
    'pv.kubernetes.io/bound-by-controller': 'yes',
    'pv.kubernetes.io/bind-completed': 'yes',
  };
  const claim = object('PersistentVolumeClaim', {
    metadata: { name: 'data', annotations },
    spec: { volumeName: 'pv-1' },
  });
  expect(withoutAssignedFields(claim)).toEqual(
    object('PersistentVolumeClaim', { metadata: { name: 'data' }, spec: {} }),
  );
});

test('objects come after those that they need', () => {
  const kinds = ['Namespace', 'ConfigMap', 'CustomResourceDefinition', 'Deployment', 'Ingress', 'Anvil'];
  expect(
    kinds
      .toReversed()
      .map((kind) => object(kind))
      .sort(compareApplyOrder)
      .map(({ kind }) => kind),
  ).toEqual(kinds);
});

test('the hash is that of the JSON that Go writes', () => {
  const json = String.raw`{"a":["\u003c\u0026\u003e"],"b":1}`;
  expect(hashOf({ b: 1, a: ['<&>'] })).toBe(createHash('sha256').update(json).digest('hex'));
});

test('the hash escapes line separators, and orders keys by their bytes', () => {
  const json = String.raw`{"10":"\u2028\u2029","9":"é","ﬁ":1,"😀":2}`;
  expect(hashOf(JSON.parse(json))).toBe(createHash('sha256').update(json).digest('hex'));
});

test('a snapshot that the first release hashed is recognised', () => {
  const json = '{"selectedResources":[{"data":{"9":"a","10":"\u2028"}}]}';
  const master = { metadata: { annotations: { [HASH]: createHash('sha256').update(json).digest('hex') } } };
  expect([holds(master, JSON.parse(json).selectedResources), holds(master, [])]).toEqual([true, false]);
});

test.each([
  ['omitted them', {}, undefined],
  ['wrote them', { replicas: 1 }, 1],
])("replicas are the user's if kubectl's client-side apply %s", (_, spec, replicas) => {
  const metadata = {
    name: 'web',
    annotations: { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ spec }) },
    managedFields: [{ manager: 'kubectl-client-side-apply', fieldsV1: { 'f:spec': { 'f:replicas': {} } } }],
  };
  const stored = object('Deployment', { metadata, spec: { replicas: 1 } }, 'apps/v1');
  expect(withoutAssignedFields(stored).spec.replicas).toBe(replicas);
});

test('an integer above 2^53 keeps every digit in a snapshot and in its hash', () => {
  const json = '{"apiVersion":"v1","kind":"Anvil","metadata":{"name":"big"},"spec":{"id":9007199254740993}}';
  const manifests = parseYamlDocuments(json).map(withoutAssignedFields);
  const [master] = snapshotOf(clusterKinds, { metadata: { name: 'shop', uid: 'u' } }, '0', manifests);
  const spec = `{"selectedResources":[${json}]}`;
  expect(JSON.stringify(master.spec)).toBe(spec);
  expect(master.metadata.annotations[HASH]).toBe(createHash('sha256').update(spec).digest('hex'));
});

test('a snapshot splits in order, into parts that fit and that its master names', () => {
  const placement = { metadata: { name: 'shop', uid: 'u' } };
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 0, max: 900 }), { maxLength: 5 }), (sizes) => {
      const manifests = sizes.map((size) => object('ConfigMap', { data: { text: 'x'.repeat(size * 1024) } }));
      const parts = snapshotOf(clusterKinds, placement, '3', manifests);
      expect(manifestsIn(parts)).toEqual(manifests);
      expect(parts.map(({ metadata }) => metadata.name)).toEqual(['shop-3-snapshot', ...partNames(parts[0])]);
      for (const { spec } of parts.filter(({ spec }) => spec.selectedResources.length > 1))
        expect(JSON.stringify(spec).length).toBeLessThan(801 * 1024);
    }),
    { seed: 1, numRuns: 15 },
  );
});

test.each([
  [
    'a Namespace, through an object in it',
    { kind: 'Namespace', name: 'shop' },
    { clusterSelectorTerms: [] },
    1,
  ],
  ['what an envelope holds', { kind: 'PersistentVolume', name: 'disk' }, { clusterSelectorTerms: [] }, 1],
  ['no object of another name', { kind: 'Namespace', name: 'blog' }, { clusterSelectorTerms: [] }, 0],
  ['no cluster without a clusterSelector', { kind: 'Namespace', name: 'shop' }, undefined, 0],
])('an override matches %s', (_, target, clusterSelector, count) => {
  const data = { disk: object('PersistentVolume', { metadata: { name: 'disk' } }) };
  const manifests = [
    object('ConfigMap'),
    object(
      'ClusterResourceEnvelope',
      { metadata: { name: 'e' }, data },
      'placement.kubernetes-fleet.io/v1beta1',
    ),
  ];
  const spec = {
    clusterResourceSelectors: [{ group: '', version: 'v1', ...target }],
    policy: { overrideRules: [{ clusterSelector }] },
  };
  expect(overridesFor([{ metadata: { name: 'o' }, spec }], { name: 'shop' }, manifests)({})).toHaveLength(
    count,
  );
});
