import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { withoutEnvelopes, withOverrides } from '../../../../src/reconcilers/rollout/delivery/content.ts';
import { checkScope } from '../../../../src/reconcilers/rollout/delivery/plan.ts';
import { normalized } from '../../../../src/reconcilers/rollout/delivery/workloads.ts';
import { planRolling } from '../../../../src/reconcilers/rollout/placement/rolling.ts';
import { InputError, sameData } from '../../../../src/streams/index.ts';
import { condition, fleetObjects } from '../../../support/fleet.ts';
import { configMap, deployment } from '../../../support/members.ts';

const shop = fleetObjects('shop');
const NAMES = [...'abcdefgh'];
const targetOf = (snapshotName) => ({ snapshotName, overridesOn: () => ({}) });

test('no interleaving of edits, reports and crashes exceeds the rolling limits, and a good version gets everywhere', () => {
  const step = fc.oneof(
    fc.record({ type: fc.constant('release'), isBad: fc.boolean() }),
    fc.record({ type: fc.constant('pick'), names: fc.subarray(NAMES, { minLength: 4, maxLength: 4 }) }),
    { weight: 4, arbitrary: fc.record({ type: fc.constant('report'), names: fc.subarray(NAMES) }) },
    // A crash leaves any part of a plan written.
    { weight: 4, arbitrary: fc.record({ type: fc.constant('reconcile'), names: fc.subarray(NAMES) }) },
  );
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 3 }),
      fc.nat(2),
      fc.array(step, { maxLength: 40, size: 'max' }),
      (maxUnavailable, maxSurge, steps) => {
        const placement = shop.placement({
          policy: { placementType: 'PickN', numberOfClusters: 4 },
          strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable, maxSurge } },
        });
        const bindings = new Map();
        let [version, count] = ['good-0', 0];
        const all = () => [...bindings.values()];
        const write = (binding, spec) => {
          const metadata = { ...binding.metadata, generation: (binding.metadata.generation ?? 0) + 1 };
          bindings.set(spec.targetCluster, { ...binding, metadata, spec });
        };
        // What the member really runs, which the plan knows only from reports.
        const isServing = ({ metadata, spec, running }) =>
          !metadata.deletionTimestamp && running === spec.resourceSnapshotName && running.startsWith('good');
        const act = {
          release: ({ isBad }) => (version = `${isBad ? 'bad' : 'good'}-${++count}`),
          pick({ names }) {
            for (const name of NAMES) {
              const binding = bindings.get(name) ?? (names.includes(name) && shop.binding(name));
              if (!binding || binding.metadata.deletionTimestamp) continue;
              const state = !names.includes(name)
                ? 'Unscheduled'
                : binding.spec.resourceSnapshotName
                  ? 'Bound'
                  : 'Scheduled';
              write(binding, { ...binding.spec, state });
            }
          },
          report({ names }) {
            for (const binding of all().filter(({ spec }) => names.includes(spec.targetCluster))) {
              const { metadata, spec } = binding;
              if (metadata.deletionTimestamp) bindings.delete(spec.targetCluster);
              if (!spec.resourceSnapshotName) continue;
              binding.running = spec.resourceSnapshotName;
              binding.status = {
                conditions: [
                  condition('Available', metadata.generation, isServing(binding) ? 'True' : 'False'),
                ],
              };
            }
          },
          reconcile({ names }) {
            const before = all().filter(isServing).length;
            const { bind, unbind } = planRolling(placement, all(), targetOf(version), 0);
            const isWritten = ({ spec }) => names.includes(spec.targetCluster);
            const hasGrown = bind.some(
              ({ binding }) => isWritten(binding) && !binding.spec.resourceSnapshotName,
            );
            for (const binding of unbind.filter(isWritten)) binding.metadata.deletionTimestamp = 'now';
            for (const { binding, bound } of bind) if (isWritten(binding)) write(binding, bound.spec);
            expect(all().filter(isServing).length).toBeGreaterThanOrEqual(
              Math.min(before, 4 - maxUnavailable),
            );
            const holders = all().filter(
              ({ spec, running }) =>
                spec.resourceSnapshotName && !(spec.state === 'Unscheduled' && running?.startsWith('bad')),
            );
            expect(hasGrown ? holders.length : 0).toBeLessThanOrEqual(4 + maxSurge);
          },
        };
        const wanted = NAMES.slice(0, 4);
        const settle = () => {
          for (let round = 0; round < 12; round++) {
            act.reconcile({ names: NAMES });
            act.report({ names: NAMES });
            if (wanted.some((name) => (bindings.get(name)?.spec.state ?? 'Unscheduled') === 'Unscheduled'))
              act.pick({ names: wanted });
          }
          expect(
            all()
              .map(({ spec, running }) => `${spec.targetCluster} ${running}`)
              .sort(),
          ).toEqual(wanted.map((name) => `${name} ${version}`));
        };
        settle();
        for (const each of steps) act[each.type](each);
        act.release({ isBad: false });
        settle();
      },
    ),
    { seed: 1, numRuns: 150 },
  );
});

test('whatever its envelopes and overrides say, a namespaced placement stays in its namespace', () => {
  const namespace = fc.constantFrom('shop', 'shop', 'shop', 'other', '', undefined);
  const object = fc
    .tuple(fc.constantFrom('a', 'b', 'c'), namespace)
    .map(([name, where]) => configMap(name, where));
  const envelope = fc
    .tuple(fc.constantFrom('ResourceEnvelope', 'ClusterResourceEnvelope'), namespace, object)
    .map(([kind, where, inner]) => ({
      apiVersion: 'placement.kubernetes-fleet.io/v1beta1',
      kind,
      metadata: { name: 'e', namespace: where },
      data: { inner },
    }));
  const patch = fc.record({
    op: fc.constantFrom('add', 'replace', 'remove'),
    path: fc.constantFrom(
      '',
      '/',
      '/metadata',
      '/metadata/namespace',
      '/metadata/name',
      '/kind',
      '/data/key',
      '/data/key',
      '/metadata/labels/a',
      '/__proto__/x',
    ),
    value: fc.constantFrom('other', { name: 'a', namespace: 'other' }),
  });
  const override = fc.tuple(fc.constantFrom('shop', 'other'), patch).map(([where, operation]) => ({
    metadata: { name: 'o', namespace: where },
    spec: {
      resourceSelectors: [...'abc'].map((name) => ({ group: '', version: 'v1', kind: 'ConfigMap', name })),
      clusterResourceSelectors: [{ group: '', version: 'v1', kind: 'Namespace', name: 'shop' }],
      policy: {
        overrideRules: [{ clusterSelector: { clusterSelectorTerms: [] }, jsonPatchOverrides: [operation] }],
      },
    },
  }));
  const delivered = (manifests, overrides) => {
    try {
      const result = withOverrides(withoutEnvelopes(manifests), overrides, { name: 'one', labels: {} });
      for (const manifest of result) checkScope({ metadata: { namespace: 'shop' } }, manifest, true);
      return result;
    } catch (error) {
      if (error instanceof InputError) return [];
      throw error;
    }
  };
  let changed = 0;
  fc.assert(
    fc.property(
      fc.array(fc.oneof(object, envelope), { maxLength: 2 }),
      fc.array(override, { maxLength: 2 }),
      (manifests, overrides) => {
        const result = delivered(manifests, overrides);
        expect(
          result.filter(({ kind, metadata }) => kind !== 'ConfigMap' || metadata.namespace !== 'shop'),
        ).toEqual([]);
        expect(
          delivered(
            manifests,
            overrides.filter(({ metadata }) => metadata.namespace === 'other'),
          ),
        ).toEqual(delivered(manifests, []));
        if (result.length > 0 && !sameData(result, delivered(manifests, []))) changed++;
      },
    ),
    { seed: 1, numRuns: 500 },
  );
  expect([changed > 0, {}.x]).toEqual([true, undefined]);
});

test('of a variable that is set twice the last wins, and what refers to the first still gets it', () => {
  const web = deployment('web', 'shop', 'web:1');
  const pairs = [
    ['LEVEL', 'info'],
    ['PATH', '/bin'],
    ['PATH', '$(PATH):/opt'],
    ['LEVEL', 'debug'],
  ];
  web.spec.template.spec.containers[0].env = pairs.map(([name, value]) => ({ name, value }));
  expect(normalized(web).spec.template.spec.containers[0].env.map(Object.values)).toEqual([
    ['PATH__1', '/bin'],
    ['PATH', '$(PATH__1):/opt'],
    ['LEVEL', 'debug'],
  ]);
});
