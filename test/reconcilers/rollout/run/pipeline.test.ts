import { test } from '@jest/globals';
import { ignoreElements, map, merge, tap } from 'rxjs';
import { clusterKinds, namespacedKinds } from '../../../../src/reconcilers/rollout/model/kinds.ts';
import { stagedUpdate } from '../../../../src/reconcilers/rollout/run/index.ts';
import { stagedUpdatePipeline } from '../../../../src/reconcilers/rollout/run/pipeline.ts';
import { marbles, memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { condition, fleetObjects } from '../../../support/fleet.ts';

/** Makes one edit for each letter, and expects the keys that reach the runs' queues. */
function expectWakes(edits, diagram, expected, key = 'run') {
  marbles(({ hot, expectObservable }) => {
    const cluster = memoryCluster();
    const reconcile = (_, { name }) => (name.endsWith('runs') ? map(({ key }) => key) : ignoreElements());
    const wakes$ = stagedUpdatePipeline({ ...memoryRuntime(stagedUpdate, { cluster }), reconcile });
    const edits$ = hot(diagram).pipe(
      tap((letter) => edits[letter](cluster.api)),
      ignoreElements(),
    );
    expectObservable(merge(wakes$, edits$), '^ 50ms !').toBe(expected, { x: key });
  });
}

function requestEdits(kind = clusterKinds.ApprovalRequest, namespace = undefined) {
  const name = { name: 'run-after-canary', namespace };
  const edit = (change) => (api) => api.put(kind, change(api.objects(kind)[0]));
  const set = (next) =>
    edit((request) => {
      const others = request.status?.conditions.filter(({ type }) => type !== next.type) ?? [];
      return { ...request, status: { conditions: [...others, next] } };
    });
  const create = (status) => (api) =>
    api.put(kind, { metadata: name, spec: { parentStageRollout: 'run', targetStage: 'canary' }, status });
  return {
    c: create(undefined),
    C: create({ conditions: [condition('Approved')] }),
    l: edit((request) => ({
      ...request,
      metadata: { ...request.metadata, labels: { seen: request.metadata.resourceVersion } },
    })),
    o: set(condition('Reviewed')),
    s: set(condition('Approved', 7)),
    A: set(condition('Approved')),
    m: set(condition('Approved', 1, 'True', 'looks good')),
    k: set(condition('ApprovalAccepted')),
    W: set(condition('Approved', 1, 'False')),
    D: (api) => api.remove(kind, name),
  };
}

// c created, C created approved, l labelled, o another condition, s a stale approval, A approved, m reworded,
// k our own ApprovalAccepted, W withdrawn, D deleted
test.each([
  ['label edits and other conditions wake nothing', '-c-l-o-l-', '---------'],
  ['an approval wakes once, and ApprovalAccepted does not', '-c-A-k-l-o-m-', '---x---------'],
  ['a stale approval wakes nothing', '-c-s-W-A-', '-------x-'],
  ['withdrawing wakes, as does approving again', '-c-A-W-l-A-', '---x-x---x-'],
  ['deleting a pending request wakes', '-c-D-c-A-D-', '---x---x-x-'],
  ['deleting an accepted request does not', '-c-A-k-D-', '---x-----'],
  ['a request starts afresh under an old name', '-C-k-D-C-', '-x-----x-'],
])('%s', (_, diagram, expected) => expectWakes(requestEdits(), diagram, expected));

test('a namespaced request wakes the run in its namespace', () =>
  expectWakes(requestEdits(namespacedKinds.ApprovalRequest, 'team'), '-c-A-k-', '---x---', 'team/run'));

test('a run wakes for its spec and its deletion, and not for its status or labels', () => {
  const { Run } = clusterKinds;
  const edit = (change) => (api) =>
    api.put(Run, change(api.objects(Run)[0] ?? fleetObjects('shop').run('run')));
  const edits = {
    c: edit((run) => run),
    s: edit((run) => ({ ...run, status: { conditions: [condition('Initialized')] } })),
    l: edit((run) => ({
      ...run,
      metadata: { ...run.metadata, labels: { a: 'b' }, finalizers: ['test/hold'] },
    })),
    S: edit((run) => ({ ...run, spec: { ...run.spec, state: 'Stop' } })),
    D: (api) => api.remove(Run, { name: 'run' }),
  };
  expectWakes(edits, '-c-s-l-S-D-', '-x-----x-x-');
});
