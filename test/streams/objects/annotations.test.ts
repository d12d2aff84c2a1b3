import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { Annotations, InputError, textValue } from '../../../src/streams/index.ts';

const read = (annotations) => Annotations.of({ metadata: { name: 'a', annotations } }, 'example.com/');

test.each([
  [' True\r\n', textValue.boolean, true],
  ['0', textValue.boolean, false],
  [' +8 ', textValue.integer(1, 10), 8],
  ['https ', textValue.choice(['HTTP', 'HTTPS']), 'HTTPS'],
  ['a, b,,a,\n', textValue.list(z.array(z.string())), ['a', 'b']],
  ['a = 1, b=x\\,y', textValue.pairs, { a: '1', b: 'x,y' }],
  ['{"a": 1}', textValue.json(z.object({ a: z.int() })), { a: 1 }],
])('%j is read as people type it, under a name in any case', (text, schema, expected) => {
  expect(read({ 'Example.com/Name': text }).get('name', schema)).toEqual(expected);
});

test('a bad or ambiguous value is bad input that names the annotation', () => {
  const get = (annotations) => () => read(annotations).get('on', textValue.boolean);
  expect(get({ 'example.com/on': 'maybe' })).toThrow(new InputError('example.com/on: must be true or false'));
  expect(get({ 'example.com/on': '', 'example.com/ON': 'true' })).toThrow('example.com/on: is set twice');
  expect(get({ 'example.com/on': 'true', 'example.com/ON': 'true ' })()).toBe(true);
});

test('a blank value is absent and overrides nothing, unless it is read strictly', () => {
  const blank = read({ 'example.com/on': ' ', 'other.com/on': 'true' });
  expect(blank.get('on', textValue.boolean)).toBeUndefined();
  expect(() => blank.getStrict('on', textValue.boolean)).toThrow('example.com/on');
  expect(read({ 'example.com/on': 'true' }).overriddenBy(blank).get('on', textValue.boolean)).toBe(true);
});
