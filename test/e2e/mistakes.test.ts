import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { configKindOf, crdOf } from '../../src/streams/index.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { clientFor } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { program, Sample } from '../support/mistaken-program.ts';
import { describeWith } from '../support/suite.ts';
import { spawnWeir } from '../support/weir-process.ts';

describeWith([], "an author's mistakes", () => {
  const script = fileURLToPath(new URL('../support/mistaken-program.ts', import.meta.url));
  const Config = configKindOf(program);
  let plane, client, running;

  const create = (name) => client.apply({ apiVersion: 'example.com/v1', kind: 'Sample', metadata: { name } });
  const linesFor = (name) => running.logs.filter(({ key }) => key === `default/${name}`);
  const failures = () =>
    running.metric('controller_runtime_reconcile_errors_total', { controller: 'samples' });

  beforeAll(async () => {
    plane = await startControlPlane();
    client = clientFor(plane.cluster);
    await client.apply([crdOf(Config), crdOf(Sample)]);
    await client.apply({ ...program.config, metadata: { name: 'default' }, spec: { samples: {} } });
    running = await spawnWeir(['--kubeconfig', plane.kubeconfig], {}, [], script);
    await running.ready();
  });
  afterAll(async () => {
    await running?.stop('SIGKILL');
    await plane?.stop();
  });

  const inProgram = expect.stringContaining('mistaken-program.ts:');

  test('an unexpected error is logged once, with its stack and key, however often it is retried', async () => {
    await create('throws');
    await eventually(async () => (await failures()) >= 4);
    expect(linesFor('throws')).toMatchObject([{ level: 'error', queue: 'samples', stack: inProgram }]);
  });

  test.each([
    ['mutates', 'objects from a cache are frozen, so write a changed copy', { stack: inProgram }],
    ['requeues', 'requeueAfter needs a number of milliseconds, and got NaN', { stack: inProgram }],
    ['prunes', 'unknown field "status.phaes", which it dropped', {}],
    ['misplaces', 'stored no change of status.phase in Sample default/misplaces', {}],
    ['conflicts', '5 conflicts in a row', {}],
    ['forgets', 'the write of Sample default/forgets was not awaited', {}],
    ['forgets', 'phase in body must be of type string', {}],
    ['projection', 'a projection threw on Sample default/projection', { stack: inProgram }],
    ['wake', 'wake function threw on Sample default/wake', { stack: inProgram }],
    [
      'parses',
      'JSON.parse was given text that is not JSON',
      { stack: expect.not.stringContaining('hunter2') },
    ],
    ['logs', 'hello', { level: 'info', queue: 'samples' }],
  ])('%s: one line says "%s"', async (name, message, fields) => {
    await create(name);
    await eventually(() =>
      expect(linesFor(name).filter(({ msg }) => msg.includes(message))).toMatchObject([fields]),
    );
  });

  test('a Promise that nothing awaits is logged, and none of these harms another object', async () => {
    await create('floats');
    await eventually(() =>
      expect(running.output()).toContain('nothing awaited has failed: nobody waits for this'),
    );
    await create('healthy');
    await eventually(async () =>
      expect((await client.get(Sample, 'default/healthy')).status.phase).toBe('Done'),
    );
  });

  test('a throw in a plain operator names its line in the status', async () => {
    const line =
      (await readFile(script, 'utf8')).split('\n').findIndex((text) => text.includes("the operator's line")) +
      1;
    await create('operator');
    await eventually(async () =>
      expect((await client.get(Config, 'default')).status.reconcilers[0].message).toContain(
        `mistaken-program.ts:${line}:`,
      ),
    );
  });

  test('main exits after shutdown, although a timer is left', async () => {
    expect(await running.stop()).toBe(0);
  });
});
