import { expect, test } from '@jest/globals';
import { Job } from 'kube-weir/kinds';
import { deployOperator, startControlPlane } from 'kube-weir/testing';
import { ScheduledJob, ScheduledJobV2 } from '../src/kinds.ts';

const jobTemplate = { spec: { template: { spec: { containers: [{ name: 'main', image: 'backup' }] } } } };

test('defaults, validates, converts and starts a Job, on two replicas under its own manifests', async () => {
  await using plane = await startControlPlane();
  await using operator = await deployOperator(plane, { command: ['node', 'dist/main.js'], replicas: 2 });
  const { client } = operator;
  const metadata = { name: 'backup' };

  // The API server takes a moment to learn of the webhooks' certificate.
  await client.eventually(() =>
    client.apply(ScheduledJobV2, { metadata, spec: { schedule: {}, jobTemplate } }),
  );
  await expect(client.patch(ScheduledJob, 'backup', { spec: { schedule: 'daily' } })).rejects.toThrow(
    'five fields',
  );
  const { spec } = await client.waitFor(ScheduledJob, 'backup', 'Ready');
  expect(spec).toMatchObject({ schedule: '* * * * *', concurrencyPolicy: 'Allow' });

  // With the last Job long ago, this minute's is due at the next run.
  await client.patchStatus(ScheduledJob, 'backup', { lastScheduleTime: '2000-01-01T00:00:00Z' });
  await client.patch(ScheduledJob, 'backup', { spec: { concurrencyPolicy: 'Forbid' } });
  const { status } = await client.waitFor(ScheduledJobV2, 'backup', (found) => found.status.active.length);
  expect((await client.get(Job, status.active[0])).spec.template.spec.restartPolicy).toBe('OnFailure');
});
