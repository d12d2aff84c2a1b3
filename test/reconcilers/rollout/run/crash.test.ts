import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { isCurrentlyTrue } from '../../../../src/reconcilers/rollout/model/conditions.ts';
import { ApiError, ConfigMap } from '../../../../src/streams/index.ts';
import { APPROVAL, reasonOf, stage, timedWait } from '../../../support/fleet.ts';
import { memoryFleet } from '../../../support/memory-fleet.ts';

const WAIT_MS = 3000;
const CLUSTERS = { a: 'test', b: 'canary', c: 'prod', d: 'prod', e: 'prod', f: 'prod', dropped: 'prod' };
const STAGES = [
  stage('test', { afterStageTasks: [timedWait('3s')] }),
  stage('canary', { beforeStageTasks: [APPROVAL], afterStageTasks: [APPROVAL, timedWait('3s')] }),
  stage('prod', { maxConcurrency: 2 }),
];

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

/** A whole run, whose controller dies once `lifeOf()` of its writes have landed. Returns the writes and deaths. */
async function runWithCrashes(lifeOf) {
  const fleet = memoryFleet(
    Object.fromEntries(Object.entries(CLUSTERS).map(([name, env]) => [name, { env }])),
    STAGES,
  );
  const { api, kinds } = fleet;
  api.put(kinds.Binding, fleet.objects.binding('dropped', { state: 'Unscheduled' }));
  api.put(ConfigMap, { metadata: { name: 'web', namespace: 'shop' } });
  api.put(kinds.Run, fleet.objects.run('run'));

  // Judged by the bindings and by what the test itself did, never by the run's own status.
  const availableAt = new Map();
  const approved = new Set();
  const hasSoaked = (name) => Date.now() - availableAt.get(name) >= WAIT_MS;
  const mayStart = {
    test: () => true,
    canary: () => hasSoaked('a') && approved.has('run-before-canary'),
    prod: () => hasSoaked('b') && approved.has('run-after-canary'),
  };
  const faults = new Set();
  function audit() {
    const bound = api
      .objects(kinds.Binding)
      .flatMap(({ spec }) => (spec.state === 'Bound' ? spec.targetCluster : []));
    for (const name of bound) if (!mayStart[CLUSTERS[name]]()) faults.add(`${name} skipped a gate`);
    if (bound.filter((name) => !availableAt.has(name)).length > 2) faults.add('maxConcurrency was exceeded');
    if (!fleet.get(kinds.Binding, 'shop-dropped') && availableAt.size < 6)
      faults.add('a cluster was removed early');
  }

  let [life, writes, deaths] = [lifeOf(0), 0, 0];
  api.intercept = ({ verb }) => {
    audit();
    if (life === 0) return new ApiError(0, 'killed');
    if (['create', 'patch', 'delete'].includes(verb)) [life, writes] = [life - 1, writes + 1];
  };
  let controller = fleet.start();
  for (let tick = 1; tick < 300 && (life === 0 || !reasonOf(fleet.status(), 'Succeeded')); tick++) {
    await fleet.settle(250);
    if (life === 0) {
      controller.unsubscribe();
      await fleet.settle();
      life = lifeOf(++deaths);
      controller = fleet.start();
    } else {
      // The agents and the approver wait for the controller to be quiet, so that it has every chance to run ahead.
      const name = fleet.updating().at(-1);
      const request = api.objects(kinds.ApprovalRequest).find((each) => !isCurrentlyTrue(each, 'Approved'));
      if (name) availableAt.set(name, Date.now());
      if (name) await fleet.makeAvailable(name);
      else if (request) approved.add(request.metadata.name);
      if (!name && request) await fleet.approve(request.metadata.name);
    }
  }
  controller.unsubscribe();
  audit();

  expect([...faults]).toEqual([]);
  expect(reasonOf(fleet.status(), 'Succeeded')).toBe('UpdateRunSucceeded');
  expect(api.objects(kinds.Binding).map(({ spec }) => spec.resourceSnapshotName)).toEqual(
    Array(6).fill('shop-1-snapshot'),
  );
  expect(api.objects(kinds.Snapshot)).toHaveLength(2);
  return { writes, deaths };
}

test('a controller that is killed after any one of its writes keeps every gate and limit, and finishes', async () => {
  const { writes } = await runWithCrashes(() => Infinity);
  expect(writes).toBeGreaterThan(40);
  for (let fatal = 1; fatal <= writes; fatal++) {
    const { deaths } = await runWithCrashes((earlier) => (earlier === 0 ? fatal : Infinity));
    expect([fatal, deaths]).toEqual([fatal, 1]);
  }
});

test('so does one that is killed after every write', async () => {
  const { writes, deaths } = await runWithCrashes(() => 1);
  expect(deaths).toBe(writes);
});
