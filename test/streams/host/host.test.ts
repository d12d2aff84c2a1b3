import { afterEach, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { defer, finalize, map, NEVER, startWith, tap, throwError } from 'rxjs';
import * as z from 'zod';
import { Failures } from '../../../src/streams/host/failures.ts';
import { startHost } from '../../../src/streams/host/host.ts';
import { ConfigMap, configKindOf, defineReconciler } from '../../../src/streams/index.ts';
import { memoryCluster } from '../../../src/testing/index.ts';
import { eventually } from '../../support/eventually.ts';

let host;
afterEach(() => host.stop());

function start(runs, flags = {}) {
  const reconcilers = Object.entries(runs).map(([section, run]) =>
    defineReconciler({
      section,
      summary: '',
      rules: [],
      settings: z.object({ size: z.int().max(9).default(1) }),
      flags: z.object({ size: z.coerce.number().optional() }),
      fromFlags: ({ size }) => ({ settings: { size } }),
      run,
    }),
  );
  const program = { name: 'test', config: { apiVersion: 'example.com/v1', kind: 'TestConfig' }, reconcilers };
  const [cluster, kind] = [memoryCluster(), configKindOf(program)];
  const failures = new Failures(cluster.clock);
  host = startHost(program, {
    cluster,
    flags,
    configName: 'default',
    namespace: 'n',
    log: pino({}, { write() {} }),
    failures,
    observe: (activity) => failures.observe(activity),
  });
  return {
    cluster,
    configure: (spec) =>
      cluster.api.put(kind, { ...cluster.api.objects(kind)[0], metadata: { name: 'default' }, spec }),
    shows: (...states) =>
      eventually(() =>
        expect(cluster.api.objects(kind)[0].status.reconcilers.map(({ state }) => state)).toEqual(states),
      ),
  };
}

test('an edit to one section does not disturb another, and a bad one changes nothing', async () => {
  const seen = [];
  const recording =
    (name) =>
    ({ settings$ }) =>
      settings$.pipe(
        tap(({ size }) => seen.push(`${name} ${size}`)),
        finalize(() => seen.push(`${name} off`)),
      );
  const { configure, shows } = start({ a: recording('a'), b: recording('b') }, { size: '5' });

  configure({ a: {}, b: { size: 2 } });
  await shows('Running', 'Running');
  configure({ a: {}, b: { size: 10 } });
  await shows('Running', 'Degraded');
  configure({ a: { concurrency: 2 }, b: { size: 3 } });
  await shows('Running', 'Running');
  configure({ a: {} });
  await shows('Running', 'Off');
  configure({ a: {}, b: { size: 10 } });
  await shows('Running', 'Invalid');
  expect(seen).toEqual(['a 5', 'b 2', 'b 3', 'b off']);
});

test('a pipeline that fails is reported and started again, and harms no other', async () => {
  let starts = 0;
  const { configure, shows } = start({
    a: () => NEVER,
    b: () => defer(() => (++starts === 1 ? throwError(() => new Error('bug')) : NEVER)),
  });
  configure({ a: {}, b: {} });
  await shows('Running', 'Degraded');
  await shows('Running', 'Running');
});

test('stopping fails readiness at once, lets a run finish its write, and starts no other', async () => {
  const gate = {};
  gate.promise = new Promise((resolve) => (gate.resolve = resolve));
  const started = [];
  const run = async (name, { write }) => {
    started.push(name);
    await gate.promise;
    await write.create(ConfigMap, { metadata: { name } });
  };
  const { cluster, configure } = start({
    a: ({ reconcile }) =>
      NEVER.pipe(
        startWith('x', 'y'),
        map((key) => ({ key, causes: [] })),
        reconcile(run),
      ),
  });
  configure({ a: { concurrency: 1 } });
  await eventually(() => host.isReady() && started.length > 0);

  const stopped = host.stop();
  expect(host.isReady()).toBe(false);
  setImmediate(gate.resolve);
  await stopped;
  expect(cluster.api.objects(ConfigMap).map(({ metadata }) => metadata.name)).toEqual(['x']);
  expect({ started, watches: cluster.api.openWatches }).toEqual({ started: ['x'], watches: 0 });
});
