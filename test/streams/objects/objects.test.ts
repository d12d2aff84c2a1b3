import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import {
  ConfigMap,
  currentCondition,
  Ingress,
  isOwnedBy,
  labelMatcher,
  labelSelectorSchema,
  Namespace,
  ownerReference,
  ownersOf,
  parseSelector,
  sameData,
  withCondition,
} from '../../../src/streams/index.ts';
import { formatSelector } from '../../../src/streams/objects/selector.ts';
import { toHttp } from '../../../src/streams/api/http-request.ts';
import { mergePatchBetween } from '../../../src/streams/objects/json.ts';
import { isLaterVersion } from '../../../src/streams/objects/object.ts';
import { thing } from '../../support/changes.ts';

describe('selectors', () => {
  test.each([
    ['', {}, true],
    ['team=web', { team: 'web' }, true],
    [' team == web , !legacy ', { team: 'web', legacy: '' }, false],
    ['team!=web', {}, true],
    ['tier in (a, b),team', { tier: 'b', team: '' }, true],
    ['tier notin (a,b)', { tier: 'a' }, false],
    ['constructor', {}, false],
  ])('"%s" on %j is %s', (text, labels, matches) => {
    expect(labelMatcher(parseSelector(text))(labels)).toBe(matches);
  });

  test('text and structure select the same', () => {
    const word = fc.constantFrom('a', 'b', 'c');
    const requirement = fc.oneof(
      fc.record({
        key: word,
        operator: fc.constantFrom('In', 'NotIn'),
        values: fc.array(word, { minLength: 1 }),
      }),
      fc.record({ key: word, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
    );
    const selector = fc.record({
      matchLabels: fc.dictionary(word, word, { maxKeys: 1 }),
      matchExpressions: fc.array(requirement, { maxLength: 2 }),
    });
    const agrees = (each, labels) =>
      labelMatcher(parseSelector(formatSelector(each)))(labels) === labelMatcher(each)(labels);
    fc.assert(fc.property(selector, fc.dictionary(word, word), agrees), { seed: 1 });
  });

  test.each(['a b', 'a=b=c', 'a in (b', 'a>1'])('"%s" is refused', (text) => {
    expect(labelSelectorSchema.safeParse(parseSelector(text)).success).toBe(false);
  });
});

test('data is compared as on the wire, and other values as they are', () => {
  expect(sameData({ a: undefined, b: [{}] }, { b: [{ c: undefined }] })).toBe(true);
  expect(sameData({}, { constructor: 'x' })).toBe(false);
  expect(sameData({ a: null }, {})).toBe(false);
  expect(sameData(new Set([1]), new Set([2]))).toBe(false);
});

test('a merge patch holds only what differs', () => {
  expect(mergePatchBetween({ a: { b: 1, c: 2 }, d: [1], e: 1 }, { a: { b: 1 }, d: [1, 2], e: 1 })).toEqual({
    a: { c: null },
    d: [1, 2],
  });
  expect(mergePatchBetween({ a: { b: undefined } }, { a: {}, c: null })).toBeUndefined();
});

test('versions compare as numbers of any size', () => {
  expect([
    isLaterVersion('10', '9'),
    isLaterVersion('9', '9'),
    isLaterVersion('9007199254740993', '9007199254740992'),
  ]).toEqual([true, false, true]);
});

test("a condition's time moves only with its status, and it is current only for its generation", () => {
  const ready = { type: 'Ready', status: 'True', reason: 'A', message: '', observedGeneration: 1 };
  const first = withCondition([{ type: 'Other' }], ready, 0);
  expect(withCondition(first, { ...ready, reason: 'B' }, 5000)).toMatchObject([
    { type: 'Other' },
    { reason: 'B', lastTransitionTime: '1970-01-01T00:00:00Z' },
  ]);
  expect(withCondition(first, { ...ready, status: 'False' }, 5000)[1].lastTransitionTime).toBe(
    '1970-01-01T00:00:05Z',
  );
  expect(
    [1, 2].map(
      (generation) =>
        currentCondition(thing('a', { generation }, { status: { conditions: first } }), 'Ready')?.reason,
    ),
  ).toEqual(['A', undefined]);
});

test('owners are found by group and kind, and told apart by uid', () => {
  const owner = thing('o', { uid: '1' });
  const owned = thing('a', {
    namespace: 'n',
    ownerReferences: [ownerReference(Ingress, owner), ownerReference(Namespace, thing('n', { uid: '2' }))],
  });
  expect([Ingress, Namespace, ConfigMap].map((kind) => ownersOf(kind)(owned))).toEqual([['n/o'], ['n'], []]);
  expect([isOwnedBy(owned, owner), isOwnedBy(owned, thing('o', { uid: '3' }))]).toEqual([true, false]);
});

test('a name cannot reach another path or add a parameter', () => {
  const path = (name) => toHttp({ verb: 'delete', kind: ConfigMap, namespace: 'n', name }).path;
  expect(path('a?b#c')).toBe('/api/v1/namespaces/n/configmaps/a%3Fb%23c');
  for (const name of [undefined, '', '..', '../secrets/a', '%2e%2e'])
    expect(() => path(name)).toThrow('is not a valid name');
});
