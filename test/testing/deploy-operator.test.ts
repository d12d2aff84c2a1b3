import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ConfigMap, Secret } from '../../src/streams/index.ts';
import { deployOperator, startControlPlane } from '../../src/testing/index.ts';
import { Guest, GuestV2 } from '../contract/program.ts';
import { describeWith } from '../support/suite.ts';
import { Backup } from './programs-under-test.ts';

const command = [process.execPath, 'test/testing/operator-main.ts'];

describeWith([], 'deployOperator', () => {
  let plane;
  beforeAll(async () => void (plane = await startControlPlane()));
  afterAll(() => plane?.stop());

  test('runs the printed Deployment, and its webhooks are reached', async () => {
    await using operator = await deployOperator(plane, { command, replicas: 2 });
    const { client } = operator;
    await client.apply(Secret, { metadata: { name: 'keys' }, stringData: { a: 'a' } });
    await client.apply(Backup, { metadata: { name: 'nightly' }, spec: {} });
    await client.waitFor(Backup, 'nightly', 'Ready');
    expect((await client.get(ConfigMap, 'nightly')).data).toEqual({ names: 'a' });

    await client.apply(GuestV2, { metadata: { name: 'ada' }, spec: { fullName: 'Ada' } });
    expect(await client.get(Guest, 'ada')).toMatchObject({
      metadata: { labels: { by: 'admin' } },
      spec: { name: 'Ada' },
    });
    await expect(client.patch(Guest, 'ada', { spec: { name: 'mallory' } })).rejects.toThrow('is not welcome');
    await expect(client.waitFor(Backup, 'nightly', 'Complete', 0)).rejects.toThrow(
      /is not Complete.*"Ready".*both-1 .*started/s,
    );
  });

  test('shows why a process ended', async () => {
    await expect(deployOperator(plane, { command, namespaced: true, args: ['--nonsense'] })).rejects.toThrow(
      /ended before it was ready.*unknown option '--nonsense'/s,
    );
  });
});
