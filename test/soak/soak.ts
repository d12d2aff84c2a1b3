import { deepStrictEqual, ok } from 'node:assert';
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { weir } from '../../src/app/weir.ts';
import { crdFamilies } from '../../src/streams/index.ts';
import { eventually } from '../support/eventually.ts';
import { startSandbox, WeirConfig } from '../support/sandbox.ts';
import { faultsFor } from './faults.ts';
import { startReplicas } from './replicas.ts';

/** Compiled code and the bounded history of runs are what a busy process keeps and a fresh one lacks. */
const HEAP_MARGIN_MB = 12;
const CONVERGE = { timeoutMs: 150_000, everyMs: 500 };

/** A stream of numbers for each name, so that one actor's timing does not change another's choices. */
function seeded(seed, name) {
  let count = 0;
  return () => createHash('sha256').update(`${seed} ${name} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Runs every workload under faults, then checks the world. Returns a summary, or throws. */
export async function soak({ seed, seconds, workloads: names }) {
  const box = await startSandbox({
    sections: weir.reconcilers.map(({ section }) => section),
    crds: [...crdFamilies(weir).keys()],
  });
  const workloads = [];
  let replicas;
  try {
    for (const name of names)
      workloads.push({ name, ...(await (await import(`./workloads/${name}.ts`)).start(box)) });
    const config = Object.assign({}, ...workloads.map(({ config }) => config));
    await box.configure(config);
    replicas = await startReplicas(box, workloads);
    await Promise.all([replicas.replace(0), replicas.replace(1)]);
    await converged(workloads, replicas);

    const counts = await disturb({ box, replicas, workloads, config }, seed, seconds);
    for (const { heal } of workloads) await heal();
    const healedAt = performance.now();
    const slowest = await converged(workloads, replicas);
    const convergeSeconds = Math.round((performance.now() - healedAt) / 1000);

    // So that a write of the fresh process can be named.
    await box.configure({ ...config, logLevel: 'debug' });
    return `${counts.edits} edits and ${counts.faults} faults, right ${convergeSeconds} s later (mostly ${slowest}); ${await freshProcessAgrees(box, workloads, replicas)}`;
  } catch (error) {
    const path = join(tmpdir(), `weir-soak-${seed}.log`);
    const failures = await Promise.all(replicas?.running.map((each) => each.failures().catch(String)) ?? []);
    await writeFile(path, `${replicas?.output() ?? ''}--- failing\n${JSON.stringify(failures, null, 2)}\n`);
    console.log(`The replicas' logs are in ${path}`);
    throw error;
  } finally {
    await replicas?.stop();
    for (const { stop } of workloads) await stop();
    await box.stop();
  }
}

/** Returns the name of what took longest. */
async function converged(workloads, replicas) {
  const waits = [];
  const checks = [
    ...replicas.running.map(({ ready }) => ({ name: 'readiness', check: ready })),
    ...workloads,
  ];
  for (const { name, check } of checks) {
    const startedAt = performance.now();
    await eventually(check, CONVERGE);
    waits.push({ name, ms: performance.now() - startedAt });
  }
  await replicas.running[await replicas.leader()].settled(400);
  return waits.toSorted((a, b) => b.ms - a.ms)[0].name;
}

/** Edits go on while every kind of fault comes once in a random order, and then again until the time is up. */
async function disturb(world, seed, seconds) {
  const counts = { edits: 0, faults: 0 };
  let isOver = false;
  const editors = world.workloads.map(async ({ name, edit }) => {
    const random = seeded(seed, name);
    while (!isOver) {
      // An edit fails while the API server is down, or when it loses a race.
      await Promise.resolve()
        .then(() => edit(random))
        .then(
          () => counts.edits++,
          () => {},
        );
      await sleep(random() * 600);
    }
  });

  const random = seeded(seed, 'faults');
  const faults = Object.entries(faultsFor({ ...world, random: seeded(seed, 'details') }));
  const endsAt = performance.now() + seconds * 1000;
  try {
    for (let round = 0; round === 0 || performance.now() < endsAt; round++) {
      const order = faults.map((fault) => [random(), fault]).sort(([a], [b]) => a - b);
      for (const [, [name, inject]] of order) {
        if (round > 0 && performance.now() > endsAt) break;
        if (process.env.WEIR_TEST_LOGS) console.error(`[soak] ${new Date().toISOString()} ${name}`);
        await inject();
        counts.faults++;
        await sleep(random() * 2000);
      }
    }
  } finally {
    isOver = true;
    await Promise.all(editors);
  }
  return counts;
}

/** A new process on the same world is the baseline: it has nothing to change, and holds what a leader needs. */
async function freshProcessAgrees(box, workloads, replicas) {
  const leader = await replicas.leader();
  const [worn, standby] = [replicas.running[leader], 1 - leader];
  await eventually(async () => {
    // A key that failed during an outage may back off for two minutes, and the fresh process would do its work.
    deepStrictEqual(
      (await worn.failures()).filter(({ willRetry }) => willRetry),
      [],
    );
    // A new leader keeps the stored count of failing objects for a while, and then corrects it.
    const { metadata, status } = await box.get(WeirConfig, 'default');
    deepStrictEqual(status.observedGeneration, metadata.generation);
    deepStrictEqual(status.failing, await worn.metric('weir_failing_objects'));
  }, CONVERGE);
  // Retries that were backing off may still have a Warning to withdraw.
  const writes = await eventually(async () => {
    const before = await box.writes();
    await sleep(2500);
    return (await box.writes()).length === before.length && before;
  }, CONVERGE);

  const { api } = box.plane.cluster;
  const { resourceVersion } = (await firstValueFrom(api.read('/api/v1/namespaces?limit=1'))).metadata;

  const remoteVersions = () => Promise.all(workloads.map((workload) => workload.remoteVersions?.()));
  const remote = await remoteVersions();

  // With a Lease of its own it leads beside the worn one, which so has time to outlast its back-offs and timeouts.
  await replicas.replace(standby, 'SIGTERM', ['--leader-election-lock-name=fresh']);
  const fresh = replicas.running[standby];
  await fresh.settled(400);
  await converged(workloads, replicas);
  const comparedAt = performance.now();
  const summary = await eventually(async () => {
    const [held, baseline] = await Promise.all([atRest(worn), atRest(fresh)]);
    ok((await worn.isLeader()) && (await fresh.isLeader()), 'the two were not compared as leaders');
    const figures = ['heapMb', 'sockets', 'timers']
      .map((field) => `${field} ${held[field]} against ${baseline[field]}`)
      .join(', ');
    ok(
      held.heapMb <= baseline.heapMb + HEAP_MARGIN_MB &&
        held.sockets <= baseline.sockets &&
        held.timers <= baseline.timers,
      `more is held than a fresh process holds: ${figures}`,
    );
    return `${figures} after ${Math.round((performance.now() - comparedAt) / 1000)} s`;
  }, CONVERGE);

  // A new process cannot know that an apply would change nothing, so it sends each once.
  // Events are best effort, so it also sends any that a fault made the worn one lose.
  const all = (await box.writes()).slice(writes.length);
  const sent = all.filter(({ resource, code }) => resource !== 'events' || code !== 201);
  const applies = new Set(sent.map(({ uri }) => uri).filter((uri) => uri.includes('fieldManager=')));
  deepStrictEqual(
    sent.map(({ uri }) => uri),
    [...applies],
    'a fresh process wrote to the cluster',
  );
  for (const uri of applies) {
    const { metadata } = await firstValueFrom(api.read(uri.split('?')[0]));
    ok(Number(metadata.resourceVersion) <= Number(resourceVersion), `a fresh process changed ${uri}`);
  }
  deepStrictEqual(await remoteVersions(), remote, 'a fresh process changed a member');
  let others = await fresh.metric('weir_writes_total', { result: 'sent' });
  for (const controller of workloads.flatMap(({ remoteQueues = [] }) => remoteQueues))
    others -= await fresh.metric('weir_writes_total', { controller, result: 'sent' });
  const named = fresh.logs
    .filter(({ result }) => result === 'sent')
    .map(({ queue, msg }) => `${queue}: ${msg}`);
  deepStrictEqual(
    others,
    all.length,
    `a fresh process wrote to a cloud or a Lease, among these:\n${named.join('\n')}`,
  );
  return summary;
}

/** The least of a few samples, as a poll or a renewal may be in flight in any one of them. */
async function atRest(process) {
  const samples = [];
  for (let n = 0; n < 10; n++) samples.push(await sleep(130).then(process.memory));
  const least = (field) => Math.min(...samples.map((sample) => sample[field]));
  return { heapMb: Math.round(least('heapUsed') / 1e6), sockets: least('sockets'), timers: least('timers') };
}
