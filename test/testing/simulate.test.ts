import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import * as z from 'zod';
import {
  ConfigMap,
  defineController,
  InputError,
  onceLoaded,
  optional,
  ownerReference,
  ready,
  Secret,
  wake,
  withMetadata,
} from '../../src/streams/index.ts';
import { matchers, simulate } from '../../src/testing/index.ts';
import { Backup, Job, nightly, programOf, reader, scheduler } from './programs-under-test.ts';

expect.extend(matchers);

const KEY = 'shop/nightly';
const keys = { metadata: { namespace: 'shop', name: 'keys' }, stringData: { a: 'a' } };
const readiness = (world) => world.get(Backup, KEY).status.conditions[0].reason;

test('a Job a minute', async () => {
  await using world = simulate(scheduler, { now: '2027-01-01T00:00:00Z' });
  world.put(Backup, nightly);
  await world.advance('3m');
  expect(world.runs(KEY)).toMatchMarbles('r 1m r 1m r 1m r');
  expect(world.writes(Job)).toMatchMarbles('c 1m cd 1m cd 1m cd');
  expect(world.writes()).toMatchMarbles('cs 1m cd 1m cd 1m cd');
  expect(world.list(Job).map(({ metadata }) => metadata.creationTimestamp)).toEqual(['2027-01-01T00:03:00Z']);
});

test('a Secret edit wakes its reader', async () => {
  await using world = simulate(reader);
  await world.put(Secret, keys);
  await world.put(Backup, nightly);
  await world.advance('1h');
  await world.patch(Secret, 'shop/keys', { stringData: { b: 'b' } });
  expect(world.runs(KEY)).toMatchMarbles('r 1h r');
  expect(world.runs(KEY).flatMap(({ causes }) => causes)).toContain('Secret shop/keys changed');
  expect(world.get(ConfigMap, KEY).data).toEqual({ names: 'a,b' });
});

test('a mismatch shows both diagrams', async () => {
  await using world = simulate(scheduler);
  await world.advance('30s');
  await world.put(Backup, nightly);
  await world.advance('90s');
  expect(world.runs(KEY)).toMatchMarbles('30s r 30s r 60s r');
  expect(() => expect(world.runs(KEY)).toMatchMarbles('r 90s r')).toThrow(
    "Expected: 'r 1m30s r'\nReceived: '30s r 30s r 1m r'",
  );
  expect(() => expect(world.runs(KEY)).toMatchMarbles('r 1y')).toThrow('"1y" is not a duration');
});

describe('time', () => {
  test('is virtual for timers and dates, and then restored', async () => {
    const before = [setTimeout, setInterval, Date, performance];
    const times = [];
    const reconcile = async () => {
      await new Promise((resolve) => setTimeout(resolve, 30_000));
      times.push(new Date().toISOString(), Temporal.Now.instant().toString());
      return ready();
    };
    const world = simulate(programOf({ reconcile }));
    world.put(Backup, nightly);
    await world.advance('40d');
    expect(() => simulate(reader)).toThrow('timers are already fake');
    await world.stop();
    await world.stop();
    expect(times).toEqual(['2030-01-01T00:00:30.000Z', '2030-01-01T00:00:30Z']);
    expect(
      [setTimeout, setInterval, Date, performance].map((each, index) => each === before[index]),
    ).not.toContain(false);
    await expect(world.settle()).rejects.toThrow('has stopped');
    await sleep(1);
  });

  test('passes for a shutdown that waits for a run', async () => {
    await using world = simulate(programOf({ reconcile: () => new Promise(() => undefined) }));
    await world.put(Backup, nightly);
    await world.shutDown();
    expect(new Date().toISOString()).toBe('2030-01-01T00:00:20.000Z');
  });

  test('stands still while a section is imported', async () => {
    const [inner] = scheduler.reconcilers;
    const run = (runtime) =>
      onceLoaded(runtime, () =>
        import('node:fs/promises').then((fs) => fs.readdir('.')).then(() => inner.run(runtime)),
      );
    await using world = simulate({ ...scheduler, reconcilers: [{ ...inner, run }] });
    world.put(Backup, nightly);
    await world.advance('1m');
    expect(world.runs(KEY)).toMatchMarbles('r 1m r');
  });

  test('gives the same history each time', async () => {
    const history = async () => {
      await using world = simulate(scheduler);
      for (const everySeconds of [7, 11, 60])
        world.put(Backup, { metadata: { generateName: 'b-' }, spec: { everySeconds } });
      await world.advance('2m');
      return JSON.stringify([world.runs(), world.writes()]);
    };
    expect(await history()).toBe(await history());
  });
});

describe('the test fails', () => {
  const failureOf = async (controller, options) => {
    await using world = simulate(programOf(controller), options);
    world.put(Backup, nightly);
    return await world.advance('1m').then(
      () => 'none',
      ({ message }) => message,
    );
  };

  test('on a write loop, with the key and the field', async () => {
    let count = 0;
    const reconcile = async (_, { own }) => {
      await own(ConfigMap, { metadata: { name: 'counter' }, data: { count: String(count++) } });
      return ready();
    };
    expect(await failureOf({ owns: [ConfigMap], reconcile })).toMatch(
      /a write loop of shop\/nightly in backup: .*data\.count/,
    );
  });

  test('on a loop that makes ever more objects', async () => {
    const reconcile = async (backup, { children, write }) => {
      await children(ConfigMap);
      const ownerReferences = [ownerReference(Backup, backup, { controller: true })];
      await write.create(ConfigMap, {
        metadata: { namespace: 'shop', generateName: 'more-', ownerReferences },
      });
      return ready();
    };
    expect(await failureOf({ owns: [ConfigMap], reconcile })).toMatch(/loop.*shop\/nightly/);
  });

  test('on a loop that writes nothing', async () => {
    expect(await failureOf({ reconcile: () => ready({ requeueAfter: 0 }) })).toMatch(
      /shop\/nightly in backup ran 200 times in one instant.*timer/,
    );
  });

  test('on a request that its rules do not allow', async () => {
    const reconcile = async (backup, { write }) => {
      await write.update(Backup, backup, withMetadata(backup, { labels: { a: 'b' } }));
      return ready();
    };
    expect(await failureOf({ reconcile })).toBe(
      'a request was denied: system:serviceaccount:backups-system:backups may not patch backups.example.com in namespace shop: grant that in its role',
    );
  });

  test('on a request outside the namespace of a namespaced program', async () => {
    const controller = {
      reads: [ConfigMap],
      reconcile: (_, { live }) => live.get(ConfigMap, { namespace: 'other', name: 'a' }).then(() => ready()),
    };
    expect(await failureOf(controller)).toBe('none');
    expect(await failureOf(controller, { namespaced: true, namespace: 'shop' })).toMatch(
      'may not get configmaps in namespace other',
    );
  });

  test('on a throw in a run, a webhook or an operator, and on a bad status', async () => {
    const mistake = () => undefined.field;
    const reconcile = () => ready();
    expect(await failureOf({ reconcile: mistake })).toMatch(
      'the run of shop/nightly in backup failed: Cannot read',
    );
    expect(await failureOf({ reconcile, validate: mistake })).toMatch(/the webhook .* failed: Cannot read/);
    expect(
      await failureOf({ reconcile, triggers: (_, objects) => objects.changes$.pipe(wake(mistake)) }),
    ).toMatch('threw on Backup shop/nightly');
    expect(await failureOf({ reconcile: () => ready({ status: { count: 'many' } }) })).toMatch(
      'status.count in body must be of type integer',
    );
  });

  test('at the end, for a step that nothing awaited', async () => {
    const world = simulate(scheduler);
    world.put(Backup, { ...nightly, spec: { everySeconds: 0 } });
    await expect(world.stop()).rejects.toThrow('spec.everySeconds: Invalid value: 0');
    expect('clock' in setTimeout).toBe(false);
  });

  test('but not on a refusal that it awaits, on bad input, or on what it tolerates', async () => {
    const reconcile = ({ spec }) => {
      throw spec.everySeconds === 1
        ? new InputError('too often', { reason: 'TooOften' })
        : new Error('the store is down');
    };
    await using world = simulate(programOf({ reconcile }));
    await expect(world.put(Backup, { ...nightly, spec: { typo: 1 } })).rejects.toThrow('.spec.typo');
    await world.put(Backup, { ...nightly, spec: { everySeconds: 1 } });
    expect(readiness(world)).toBe('TooOften');
    await world.advance('1s');
    world.tolerate(/store is down/);
    await world.put(Backup, nightly);
    await world.advance(150);
    expect(world.runs(KEY)).toMatchMarbles('x 1s x 50ms x 100ms x');
    expect(world.logs).toContainEqual(
      expect.objectContaining({ level: 'error', key: KEY, msg: 'the store is down' }),
    );
  });
});

test('failed requests are retried with back-off', async () => {
  await using world = simulate(scheduler);
  world.fail({ verb: 'patch', kind: Job, times: 2 });
  await world.put(Backup, nightly);
  expect(readiness(world)).toBe('ReconcileFailed');
  await world.advance('1s');
  expect(world.runs(KEY)).toMatchMarbles('x 50ms x 100ms r');
  expect(readiness(world)).toBe('Ready');
});

test('a restart changes nothing, and catches up with what it missed', async () => {
  await using world = simulate(reader);
  await world.put(Secret, keys);
  await world.put(Backup, nightly);
  await world.advance('1m');
  await world.restart();
  await world.shutDown();
  await world.remove(ConfigMap, KEY);
  await world.advance('1m');
  await world.restart();
  await world.disconnect();
  await world.remove(ConfigMap, KEY);
  await world.advance('1s');
  expect(world.writes()).toMatchMarbles('cs 2m c 200ms c');
});

test('a removal runs the cleanup, and takes the children', async () => {
  const cleanup = async (backup, { write, events }) => {
    await write.effect('deregister', () => Promise.resolve());
    await events.happened(Backup, backup, { reason: 'Deregistered', message: 'done' });
  };
  const reconcile = (_, { own }) => own(Job, { metadata: { name: 'job' } }).then(() => ready());
  await using world = simulate(programOf({ owns: [Job], reconcile, cleanup }));
  await world.put(Backup, nightly);
  await world.advance('1s');
  await world.remove(Backup, KEY);
  expect(world.writes()).toMatchMarbles('ucs 1s eu');
  expect([...world.list(Backup), ...world.list(Job)]).toEqual([]);
  expect(world.events(Backup, KEY).map(({ reason }) => reason)).toEqual(['Deregistered']);
});

test("a child's status wakes its owner", async () => {
  const reconcile = async (_, { own }) => {
    const job = await own(Job, { metadata: { name: 'job' } });
    return ready({ status: { count: job.status?.succeeded ?? 0 } });
  };
  await using world = simulate(programOf({ owns: [Job], reconcile }));
  await world.put(Backup, nightly);
  await world.patchStatus(Job, 'shop/job', { succeeded: 1 });
  expect(world.get(Backup, KEY).status.count).toBe(1);
  await world.put(Job, { metadata: { namespace: 'shop', name: 'job' }, status: { succeeded: 2 } });
  expect(world.get(Backup, KEY).status.count).toBe(2);
});

test('an optional kind comes and goes', async () => {
  const reconcile = async (_, { own, serves }) => {
    if (await serves(Job)) await own(Job, { metadata: { name: 'job' } });
    return ready({ status: { count: Number(await serves(Job)) } });
  };
  await using world = simulate(programOf({ owns: [optional(Job)], reconcile }), { without: [Job] });
  const state = () => [world.get(Backup, KEY).status.count, world.list(Job).length, readiness(world)];
  await world.put(Backup, nightly);
  expect(state()).toEqual([0, 0, 'Ready']);
  await world.install(Job);
  await world.advance('10s');
  expect(state()).toEqual([1, 1, 'Ready']);
  await world.uninstall(Job);
  await world.advance('1s');
  expect(state()).toEqual([0, 0, 'Ready']);
});

test('the config turns sections on, edits them and turns them off', async () => {
  const settings = z.object({ count: z.int().default(1) });
  const backup = defineController(Backup, {
    settings,
    reconcile: (_, { settings }) => ready({ status: settings }),
  });
  const config = { apiVersion: 'example.com/v1', kind: 'BackupConfig' };
  await using world = simulate({ name: 'backups', config, reconcilers: [backup] });
  await world.put(Backup, nightly);
  for (const spec of [{ backup: { count: 2 } }, {}]) {
    await world.advance('1s');
    await world.configure(spec);
  }
  await world.patch(Backup, KEY, { spec: { everySeconds: 5 } });
  expect(world.runs()).toMatchMarbles('r 1s r');
  expect(world.writes().map(({ object }) => object.status.count)).toEqual([1, 2]);
});

test('a webhook is told whether its reconciler is in a dry run', async () => {
  const told = [];
  const backup = defineController(Backup, {
    validate: (_, { reconcilerDryRun }) => void told.push(reconcilerDryRun),
    reconcile: () => ready(),
  });
  const config = { apiVersion: 'example.com/v1', kind: 'BackupConfig' };
  await using world = simulate({ name: 'backups', config, reconcilers: [backup] });
  await world.put(Backup, nightly);
  await world.configure({ backup: { dryRun: true } });
  await world.patch(Backup, KEY, { spec: { everySeconds: 5 } });
  expect(told).toEqual([false, true]);
});

test("a program's own metrics can be read", async () => {
  const reconcile = (_, { metrics }) => {
    metrics.counter('backups_total', 'Backups.').inc();
    return ready();
  };
  await using world = simulate(programOf({ reconcile }));
  await world.put(Backup, nightly);
  expect(await world.metrics()).toContain('backups_total 1');
});

test('a program that cannot start fails the first step', async () => {
  await using world = simulate(
    programOf({ settings: z.object({ domain: z.string() }), reconcile: () => ready() }),
  );
  await expect(world.settle()).rejects.toThrow('backup.domain');
});

test('a kind without a schema keeps lists that only look like those of a pod', async () => {
  await using world = simulate(reader);
  const spec = { ports: [80, 443], env: [{ key: 'a' }, { key: 'b' }] };
  await world.put(Job, { metadata: { name: 'odd' }, spec: { ports: [1], env: [{ key: 'c' }] } });
  expect((await world.put(Job, { metadata: { name: 'odd' }, spec })).spec).toEqual(spec);
});
