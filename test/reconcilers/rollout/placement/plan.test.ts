import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { memberInfoOf } from '../../../../src/reconcilers/rollout/model/members.ts';
import { newBinding, rescheduled, schedule } from '../../../../src/reconcilers/rollout/placement/plan.ts';
import { validatePlacement } from '../../../../src/reconcilers/rollout/placement/validate.ts';
import { fleetObjects, member } from '../../../support/fleet.ts';

const shop = fleetObjects('shop');
const members = [
  member('a', { env: 'test' }),
  member('b', { env: 'prod' }),
  member('c', { env: 'prod' }),
  member('gpu', { env: 'prod' }, { taints: [{ key: 'gpu', value: 'big', effect: 'NoSchedule' }] }),
].map(memberInfoOf);
const requiring = (...clusterSelectorTerms) => ({
  affinity: { clusterAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { clusterSelectorTerms } } },
});
const preferring = (...terms) => ({
  affinity: {
    clusterAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: terms.map(([weight, preference]) => ({
        weight,
        preference,
      })),
    },
  },
});
const inEnv = (env) => ({ labelSelector: { matchLabels: { env } } });
const pickN = (numberOfClusters) => ({ placementType: 'PickN', numberOfClusters });

test.each(
  [
    ['no policy picks all that have no taint', undefined, 'a,b,c'],
    ['affinity', requiring(inEnv('prod')), 'b,c'],
    ['any term may match', requiring(inEnv('none'), inEnv('test')), 'a'],
    ['a toleration of the value', { tolerations: [{ key: 'gpu', value: 'big' }] }, 'a,b,c,gpu'],
    ['a toleration of another value', { tolerations: [{ key: 'gpu', value: 'small' }] }, 'a,b,c'],
    ['a toleration of everything', { tolerations: [{ operator: 'Exists' }] }, 'a,b,c,gpu'],
    ['PickN goes by name', pickN(2), 'a,b'],
    ['PickN follows preferences', { ...pickN(2), ...preferring([10, inEnv('prod')]) }, 'b,c'],
    ['and negative ones', { ...pickN(1), ...preferring([-10, inEnv('test')]) }, 'b'],
    ['PickN can fall short', pickN(4), 'a,b,c', 'found 3 of 4 clusters'],
    [
      'PickFixed ignores taints',
      { placementType: 'PickFixed', clusterNames: ['gpu', 'gpu', 'z'] },
      'gpu',
      'these clusters are not members: z',
    ],
  ].map(([name, policy, picked, shortfall]) => [name, policy, picked, shortfall]),
)('%s', (_, policy, picked, shortfall) =>
  expect(schedule(policy, 'shop-0', members, [])).toEqual({ picked: picked.split(','), shortfall }),
);

test('a picked cluster stays until the policy changes, and PickN keeps those that are bound', () => {
  const bindings = [shop.binding('a'), shop.binding('c', { state: 'Bound' })];
  expect(schedule(requiring(inEnv('prod')), 'shop-0', members, bindings).picked).toContain('a');
  expect(schedule(requiring(inEnv('prod')), 'shop-1', members, bindings).picked).not.toContain('a');
  expect(schedule(pickN(1), 'shop-1', members, bindings).picked).toEqual(['c']);
});

test('after any edits, scheduling again changes nothing, and no cluster has two bindings', () => {
  const policy = fc.oneof(
    fc.nat(5).map(pickN),
    fc.constantFrom('test', 'prod').map((env) => requiring(inEnv(env))),
  );
  const reschedule = (wanted, snapshot, present, bindings) => {
    const unbound = new Set(schedule(wanted, snapshot, present, bindings).picked);
    const kept = bindings.map((binding) =>
      rescheduled(binding, snapshot, unbound.delete(binding.spec.targetCluster)),
    );
    return [...kept, ...[...unbound].map((name) => newBinding(shop.placement(), snapshot, name))];
  };
  fc.assert(
    fc.property(fc.array(fc.tuple(policy, fc.subarray(members))), (edits) => {
      let bindings = [];
      for (const [index, [wanted, present]] of edits.entries()) {
        bindings = reschedule(wanted, `shop-${index}`, present, bindings);
        expect(reschedule(wanted, `shop-${index}`, present, bindings).map(({ spec }) => spec)).toEqual(
          bindings.map(({ spec }) => spec),
        );
        expect(new Set(bindings.map(({ spec }) => spec.targetCluster)).size).toBe(bindings.length);
      }
    }),
    { seed: 1 },
  );
});

const namespace = { group: '', version: 'v1', kind: 'Namespace' };
test.each([
  ['cannot both be 0', { strategy: { rollingUpdate: { maxUnavailable: '0%', maxSurge: 0 } } }],
  ['rollingUpdate.maxUnavailible', { strategy: { rollingUpdate: { maxUnavailible: 1 } } }],
  ['applyStrategy.whenToAply', { strategy: { applyStrategy: { whenToAply: 'IfNotDrifted' } } }],
  ['propertySelector', { policy: requiring({ propertySelector: { matchExpressions: [] } }) }],
  ['propertySorter', { policy: preferring([1, { propertySorter: { name: 'cost' } }]) }],
  [
    'topologySpreadConstraints with PickAll',
    { policy: { topologySpreadConstraints: [{ topologyKey: 'zone' }] } },
  ],
  ['clusterNames with PickAll', { policy: { clusterNames: ['a'] } }],
  ['numberOfClusters', { policy: { placementType: 'PickN' } }],
  ['resourceSelectors.names', { resourceSelectors: [{ ...namespace, names: 'shop' }] }],
  ['is not a label value', { policy: requiring(inEnv('two words')) }],
])('refuses by name: %s', (name, spec) =>
  expect(validatePlacement(shop.placement(spec)).message).toContain(name),
);

test.each([
  ['DoNotSchedule', 4, 'a,b,c', 'found 3 of 4 clusters'],
  ['ScheduleAnyway', 4, 'a,b,c,d', undefined],
  ['DoNotSchedule', 2, 'a,b', undefined],
])('a spread with %s over %i clusters picks %s', (whenUnsatisfiable, count, picked, shortfall) => {
  const fleet = [...members.slice(0, 3), memberInfoOf(member('d', { env: 'prod' }))];
  const policy = {
    ...pickN(count),
    ...preferring([50, inEnv('prod')]),
    topologySpreadConstraints: [{ topologyKey: 'env', whenUnsatisfiable }],
  };
  const plan = schedule(policy, 'shop-0', fleet, []);
  expect([plan.picked.toSorted().join(), plan.shortfall]).toEqual([picked, shortfall]);
});
