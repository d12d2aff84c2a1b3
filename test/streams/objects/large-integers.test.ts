import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseYamlDocuments, sameData } from '../../../src/streams/index.ts';
import { parseJson, stringifyJson } from '../../../src/streams/objects/large-integers.ts';

test('any 64-bit integer survives being read, copied and written, and equals only itself', () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n }), (integer) => {
      const text = `{"a":[${integer}],"b":"${integer}"}`;
      const read = parseJson(text);
      expect([JSON.stringify(read), stringifyJson(structuredClone(read))]).toEqual([text, text]);
      expect(JSON.stringify(parseYamlDocuments(text)[0])).toBe(text);
      expect([`${read.a[0]}`, read.a[0] * 1]).toEqual([`${integer}`, Number(integer)]);
      expect(sameData(read.a, structuredClone(read.a))).toBe(true);
      expect(sameData(read.a, parseJson(`[${integer + 1n}]`))).toBe(false);
    }),
    { seed: 2027, numRuns: 200 },
  );
});

test('YAML reads as kubectl reads it', () => {
  const text = '---\na: &a { x: yes, mode: 0644, day: 2027-01-05 }\nb: { <<: *a, mode: "1" }\n---\n';
  const a = { x: true, mode: 420, day: '2027-01-05' };
  expect(parseYamlDocuments(text)).toEqual([{ a, b: { ...a, mode: '1' } }]);
  expect(parseYamlDocuments('')).toEqual([]);
});
