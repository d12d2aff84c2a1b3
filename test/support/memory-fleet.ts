import { jest } from '@jest/globals';
import { of, throwError } from 'rxjs';
import { MemberCluster } from '../../src/reconcilers/kinds/member-cluster.ts';
import { stagedUpdate } from '../../src/reconcilers/rollout/run/index.ts';
import { stagedUpdatePipeline } from '../../src/reconcilers/rollout/run/pipeline.ts';
import { ApiError, ConfigMap, Event, keyFor, Namespace, Secret } from '../../src/streams/index.ts';
import { MemoryApi, memoryCluster, memoryRuntime } from '../../src/testing/index.ts';
import { availableStatus, condition, fleetObjects, isAwaitingAgent, member } from './fleet.ts';

/** A `MemoryApi` that answers discovery, for a few core kinds. */
export class DiscoverableApi extends MemoryApi {
  isDown = false;

  request(request) {
    return request.query?.dryRun
      ? throwError(() => new ApiError(400, 'no dry runs in memory'))
      : super.request(request);
  }

  read(path) {
    if (path === '/apis')
      return this.isDown ? throwError(() => new ApiError(0, 'connection refused')) : of({ groups: [] });
    if (path !== '/api/v1') return super.read(path);
    const verbs = ['list', 'create', 'watch'];
    return of({
      resources: [Namespace, ConfigMap, Secret].map((kind) => ({ ...kind, name: kind.plural, verbs })),
    });
  }
}

/**
 * A hub in memory, for tests under Jest's fake timers, with the placement `shop` scheduled on `clusters`: a map of
 * names to labels. The test plays the scheduler, the agents and the approver.
 */
export function memoryFleet(clusters, stages, { namespace = undefined, placement = {} } = {}) {
  const api = new DiscoverableApi();
  const objects = fleetObjects('shop', namespace);
  const { kinds } = objects;
  const get = (kind, name) => api.objects(kind).find(({ metadata }) => metadata.name === name);

  const fleet = {
    api,
    objects,
    kinds,
    get,
    key: (name) => keyFor({ namespace, name }),
    settle: (ms = 0) => jest.advanceTimersByTimeAsync(ms),
    start: (settings = {}) =>
      stagedUpdatePipeline(
        memoryRuntime(stagedUpdate, { cluster: memoryCluster(api), settings }),
      ).subscribe(),
    edit(kind, name, change) {
      const object = structuredClone(get(kind, name));
      change(object);
      api.put(kind, object);
      return fleet.settle();
    },
    join(name, labels) {
      api.put(MemberCluster, member(name, labels));
      api.put(kinds.Binding, objects.binding(name));
    },
    run(name = 'run', spec = {}) {
      api.put(kinds.Run, objects.run(name, { resourceSnapshotIndex: '0', ...spec }));
      return fleet.settle();
    },
    setState: (state) => fleet.edit(kinds.Run, 'run', ({ spec }) => (spec.state = state)),
    status: (name = 'run') => get(kinds.Run, name).status,
    /** The clusters that a run has started and that are not available yet. */
    updating: () =>
      api
        .objects(kinds.Binding)
        .filter(isAwaitingAgent)
        .map(({ spec }) => spec.targetCluster)
        .sort(),
    makeAvailable: (cluster) =>
      fleet.edit(kinds.Binding, `shop-${cluster}`, (binding) => (binding.status = availableStatus(binding))),
    approve: (name, approval = condition('Approved')) =>
      fleet.edit(kinds.ApprovalRequest, name, (request) => {
        const others = request.status?.conditions.filter(({ type }) => type !== 'Approved') ?? [];
        request.status = { conditions: [...others, approval] };
      }),
    events: (name = 'run') => api.objects(Event).filter(({ involvedObject }) => involvedObject.name === name),
  };

  api.put(Namespace, { metadata: { name: 'shop' } });
  api.put(kinds.Placement, objects.placement(placement));
  api.put(kinds.Strategy, objects.strategy(...stages));
  api.put(kinds.PolicySnapshot, objects.policy());
  api.put(kinds.Snapshot, objects.snapshot());
  for (const [name, labels] of Object.entries(clusters)) fleet.join(name, labels);
  return fleet;
}
