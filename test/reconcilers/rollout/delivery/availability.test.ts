import { expect, test } from '@jest/globals';
import { availabilityOf } from '../../../../src/reconcilers/rollout/delivery/availability.ts';

const named = (...types) => types.map((type) => ({ type, status: 'True' }));

// A spec, a status that is available, and changes to that status of which each makes it pending.
test.each([
  [
    'Deployment.apps',
    { replicas: 2 },
    { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 },
    [
      { observedGeneration: 1 },
      { updatedReplicas: 1 },
      { availableReplicas: 1 },
      { replicas: 4 },
      { unavailableReplicas: 1 },
    ],
  ],
  ['Deployment.apps', { replicas: 0 }, { observedGeneration: 2 }, [{ replicas: 1 }]],
  [
    'StatefulSet.apps',
    {},
    {
      observedGeneration: 2,
      availableReplicas: 1,
      currentReplicas: 1,
      updatedReplicas: 1,
      currentRevision: 'a',
      updateRevision: 'a',
    },
    [{ observedGeneration: 1 }, { availableReplicas: 0 }, { updateRevision: 'b' }],
  ],
  [
    'DaemonSet.apps',
    {},
    {
      observedGeneration: 2,
      numberAvailable: 3,
      desiredNumberScheduled: 3,
      currentNumberScheduled: 3,
      updatedNumberScheduled: 3,
    },
    [{ numberAvailable: 2 }, { updatedNumberScheduled: undefined }],
  ],
  [
    'Service',
    { type: 'LoadBalancer' },
    { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } },
    [{ loadBalancer: {} }],
  ],
  [
    'CustomResourceDefinition.apiextensions.k8s.io',
    {},
    { conditions: named('Established', 'NamesAccepted') },
    [{ conditions: named('NamesAccepted') }, { conditions: null }],
  ],
  [
    'PodDisruptionBudget.policy',
    {},
    {
      observedGeneration: 2,
      disruptionsAllowed: 1,
      conditions: [{ type: 'DisruptionAllowed', reason: 'SufficientPods' }],
    },
    [{ observedGeneration: 1 }],
  ],
  [
    'StatefulSet.apps',
    { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } },
    {
      observedGeneration: 2,
      availableReplicas: 3,
      updatedReplicas: 1,
      currentRevision: 'a',
      updateRevision: 'b',
    },
    [{ updatedReplicas: 0 }],
  ],
  [
    'DaemonSet.apps',
    { updateStrategy: { type: 'OnDelete' } },
    { observedGeneration: 2, numberAvailable: 3, desiredNumberScheduled: 3 },
    [{ numberAvailable: 2 }],
  ],
  ['Job.batch', {}, { startTime: 'then' }, [{ conditions: named('Failed') }]],
  ['PersistentVolumeClaim', {}, { phase: 'Bound' }, [{ phase: 'Lost' }]],
])('%s %j', (kind, spec, status, changes) => {
  const isPending = (status) =>
    availabilityOf(kind, { metadata: { name: 'web', generation: 2 }, spec, status }).pending !== undefined;
  expect([isPending(status), isPending(undefined)]).toEqual([false, true]);
  expect(changes.filter((change) => !isPending({ ...status, ...change }))).toEqual([]);
});

test.each([
  [undefined, { isUntracked: true }],
  [{ conditions: 'none' }, { isUntracked: true }],
  [{ observedGeneration: 2, conditions: named('Ready') }, {}],
  [
    { observedGeneration: 1, conditions: named('Ready') },
    { pending: 'its controller has not seen this version' },
  ],
  [
    { conditions: [{ type: 'Ready', status: 'False', reason: 'NoDisk' }] },
    { pending: 'Ready is False: NoDisk' },
  ],
  [{ conditions: named('Ready', 'Stalled') }, { pending: 'Stalled is True' }],
  [{ conditions: named('Reconciling') }, { pending: 'Reconciling is True' }],
])('a custom object with the status %j', (status, expected) =>
  expect(availabilityOf('Anvil.example.com', { metadata: { name: 'a', generation: 2 }, status })).toEqual(
    expected,
  ),
);

// kstatus calls a Job current once it has started or is suspended. KubeFleet does not track Jobs, and gives them time.
test.each([
  ['is new', {}, {}, { pending: 'it has not started' }],
  ['is running', {}, { startTime: 'then', ready: 1 }, { isUntracked: true }],
  ['is suspended', { suspend: true }, {}, { isUntracked: true }],
  ['has succeeded', {}, { startTime: 'then', conditions: named('Complete') }, {}],
  ['has failed', {}, { startTime: 'then', conditions: named('Failed') }, { pending: 'Failed is True' }],
])('a Job that %s', (_, spec, status, expected) => {
  const { pending, isUntracked } = availabilityOf('Job.batch', { metadata: { name: 'once' }, spec, status });
  expect({ pending, isUntracked }).toEqual(expected);
});
