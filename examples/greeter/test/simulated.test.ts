import { expect, test } from '@jest/globals';
import { ConfigMap } from 'kube-weir';
import { matchers, simulate } from 'kube-weir/testing';
import { Guest, program } from '../src/program.ts';

expect.extend(matchers);

test('greets a Guest, and repairs the greeting', async () => {
  await using world = simulate(program);
  await world.put(Guest, { metadata: { name: 'ada' }, spec: { name: 'Ada' } });
  await world.advance('1h');
  await world.remove(ConfigMap, 'ada-greeting');

  expect(world.get(ConfigMap, 'ada-greeting')?.data).toEqual({ text: 'Hello, Ada!' });
  expect(world.writes(ConfigMap)).toMatchMarbles('c 1h c');
});
