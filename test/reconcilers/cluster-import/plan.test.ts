import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { queryFor, withReadiness } from '../../../src/reconcilers/cluster-import/cluster-api.ts';
import {
  memberNames,
  newMember,
  withClusterLabels,
} from '../../../src/reconcilers/cluster-import/member-cluster-plan.ts';
import {
  findFleetCluster,
  fleetClusterFor,
  isUpToDate,
} from '../../../src/reconcilers/cluster-import/plan.ts';
import { sameData } from '../../../src/streams/index.ts';

const source = (metadata = {}) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  metadata: { namespace: 'team', name: 'one', uid: 'u1', ...metadata },
  ready: true,
});
const options = {
  agentNamespace: 'agent',
  patchResource: true,
  setOwnerReferences: true,
  applyClassGroup: true,
};
const labels = fc.dictionary(fc.constantFrom('a', 'b', 'constructor'), fc.constantFrom('', '1'));
const initialized = [{ type: 'ControlPlaneInitialized', status: 'True' }];

test.each([
  ['v1beta2', { initialization: { controlPlaneInitialized: true } }, true],
  ['v1beta2', { conditions: initialized }, false],
  ['v1beta1', { conditions: initialized }, true],
  ['v1beta1', { controlPlaneReady: true }, true],
  ['v1beta1', { conditions: [{ ...initialized[0], status: 'False' }] }, false],
  ['v1beta1', undefined, false],
])('a %s cluster with status %j is ready: %j', (version, status, ready) => {
  expect(
    withReadiness({ apiVersion: `cluster.x-k8s.io/${version}`, metadata: { name: 'one' }, status }).ready,
  ).toBe(ready);
});

test.each([
  [{ apiVersion: 'v1', kind: 'Secret' }, 'API group'],
  [{ apiGroup: '', kind: 'Secret' }, 'API group'],
  [{ apiGroup: 'apps', kind: 'Deployment' }, 'API group'],
  [{ apiGroup: 'networking.k8s.io', kind: 'Ingress' }, 'API group'],
  [{ apiVersion: 'example.com/v1/more', kind: 'Site' }, 'API group'],
  [{ apiVersion: 'example.com/v1', kind: 'Site', namespace: 'other' }, 'namespace'],
])('the reference %j is not followed', (reference, why) => {
  expect(() => queryFor(reference, 'team')).toThrow(why);
});

describe('a Fleet Cluster', () => {
  test('is up to date just when its inputs are the same', () => {
    const inputs = fc.record({
      labels,
      annotations: labels,
      setOwnerReferences: fc.boolean(),
      hostNetwork: fc.constantFrom(true, undefined),
    });
    const plan = ({ labels, annotations, ...edits }) =>
      fleetClusterFor(source({ labels, annotations }), { ...options, ...edits }, {});
    fc.assert(
      fc.property(
        inputs,
        inputs,
        fc.constantFrom('labels', 'annotations', 'setOwnerReferences', 'hostNetwork'),
        (before, other, field) => {
          const after = { ...before, [field]: other[field] };
          expect(isUpToDate(plan(before), plan(after), source())).toBe(sameData(before, after));
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  test('has no tolerations when given an empty list', () => {
    expect(fleetClusterFor(source(), { ...options, agentTolerations: [] }, {}).spec.agentTolerations).toEqual(
      [],
    );
  });

  test('whose agent registered itself keeps its id', () => {
    const { spec } = fleetClusterFor(
      source(),
      options,
      {},
      { metadata: { name: 'one' }, spec: { clientID: 'abc' } },
    );
    expect([spec.clientID, spec.kubeConfigSecret]).toEqual(['abc', undefined]);
  });

  test('that has the name but stands for another cluster is not taken over', () => {
    const named = (spec) => ({ metadata: { namespace: 'team', name: 'one' }, spec });
    expect(() => findFleetCluster(source(), 'one', named({ clientID: 'abc' }), [])).toThrow(
      'another cluster',
    );
    expect(
      findFleetCluster(source(), 'one', named({ kubeConfigSecret: 'one-kubeconfig' }), []),
    ).toBeDefined();
  });

  test.each(['x'.repeat(64), 'one-'])('cannot be called %s', (name) => {
    expect(() => findFleetCluster(source(), name, undefined, [])).toThrow('cannot name a Fleet Cluster');
  });
});

describe('a MemberCluster', () => {
  test("has its cluster's labels and keeps those that others gave it", () => {
    fc.assert(
      fc.property(labels, labels, (before, after) => {
        const member = newMember(source({ labels: before }), 'one');
        member.metadata.labels.order = '1';
        expect(withClusterLabels(member, source({ labels: after })).metadata.labels).toEqual({
          ...after,
          order: '1',
        });
      }),
      { seed: 1 },
    );
  });

  test('gets no name that is too long', () => {
    expect(memberNames(source({ name: 'x'.repeat(60) }), options)).toEqual(['x'.repeat(60)]);
  });
});
