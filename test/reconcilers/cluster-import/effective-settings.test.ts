import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { matcherFor, resolveSettings } from '../../../src/reconcilers/cluster-import/effective-settings.ts';
import { settingsSchema } from '../../../src/reconcilers/cluster-import/settings.ts';

const section = (cluster = undefined) => settingsSchema.parse({ cluster });
const config = (cluster) => ({ metadata: { name: 'fleet-addon-config' }, spec: { cluster } });
const labelled = (labels) => ({ metadata: { name: 'any', labels } });
const selects = ({ selection }, own, inherited) => matcherFor(selection)(labelled(own), labelled(inherited));
const everything = { selector: {}, namespaceSelector: {} };
const on = { matchLabels: { on: '' } };

test.each([
  [{ selector: on, namespaceSelector: on }, [false, true, true]],
  [{ selector: on, namespaceSelector: {} }, [true, true, true]],
  [{ selector: on }, [false, true, false]],
  [{ namespaceSelector: on }, [false, false, true]],
])('%j selects by no label, by cluster and by Namespace: %j', (cluster, expected) => {
  const effective = resolveSettings(section(cluster));
  const label = on.matchLabels;
  expect([selects(effective, {}, {}), selects(effective, label, {}), selects(effective, {}, label)]).toEqual(
    expected,
  );
});

test('a section must say what it selects', () => {
  expect(() => section({})).toThrow('set selector or namespaceSelector');
});

test('an omitted or null switch is off in the config, and an omitted one is on in the section', () => {
  const nulls = { ...everything, patchResource: null, agentNamespace: null, naming: { prefix: null } };
  expect(resolveSettings(section(), config(nulls)).options.cluster).toEqual({
    agentNamespace: 'fleet-addon-agent',
    naming: {},
    patchResource: false,
    setOwnerReferences: false,
    applyClassGroup: false,
  });
  expect(resolveSettings(section(everything)).options.cluster).toMatchObject({
    patchResource: true,
    setOwnerReferences: true,
  });
});

test('a config with no cluster imports nothing, whatever the section says', () => {
  const effective = resolveSettings(section(everything), config(undefined));
  expect(selects(effective, {}, {})).toBe(false);
  expect(effective.notices[0].message).toContain('has no spec.cluster');
});

test('agent-initiated registration is said not to be acted on', () => {
  expect(resolveSettings(section(), config({ ...everything, agentInitiated: true })).notices).toEqual([
    { message: expect.stringMatching(/^not acted on .*spec\.cluster\.agentInitiated$/) },
  ]);
});

test('a limit stored in the first format is read, and a damaged one selects nothing', () => {
  const stored = '{"section":{"selector":{}},"config":{"selector":{"matchLabels":{"on":""}}}}';
  const effective = resolveSettings(section({ selector: {} }), undefined, stored);
  expect([selects(effective, on.matchLabels, {}), selects(effective, {}, {})]).toEqual([true, false]);
  expect(selects(resolveSettings(section({ selector: {} }), undefined, '{'), on.matchLabels, {})).toBe(false);
});

test('deleting the config never widens the selection', () => {
  const labels = fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom('1', '2'));
  const selector = labels.map((matchLabels) => ({ matchLabels }));
  const selectors = fc.option(fc.record({ selector, namespaceSelector: selector }), { nil: undefined });
  fc.assert(
    fc.property(selectors, selectors, labels, labels, (inSection, inConfig, own, inherited) => {
      const before = resolveSettings(section(inSection), config(inConfig));
      const after = resolveSettings(section(inSection), undefined, before.limit);
      const bySection = selects(resolveSettings(section(inSection)), own, inherited);
      expect(selects(after, own, inherited)).toBe(selects(before, own, inherited) && bySection);
    }),
    { seed: 1, numRuns: 500 },
  );
});
