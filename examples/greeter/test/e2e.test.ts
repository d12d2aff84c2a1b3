import { expect, test } from '@jest/globals';
import { ConfigMap } from 'kube-weir';
import { deployOperator, startControlPlane } from 'kube-weir/testing';
import { Guest } from '../src/program.ts';

test('greets a Guest under its own manifests, confined to one namespace', async () => {
  await using plane = await startControlPlane();
  await using operator = await deployOperator(plane, {
    command: ['node', 'dist/main.js'],
    namespace: 'default',
    namespaced: true,
  });

  await operator.client.apply(Guest, { metadata: { name: 'ada' }, spec: { name: 'Ada' } });
  await operator.client.waitFor(Guest, 'ada', 'Ready');

  expect((await operator.client.get(ConfigMap, 'ada-greeting'))?.data).toEqual({ text: 'Hello, Ada!' });
});
