import { defer, EMPTY, filter, map, merge, type Observable } from 'rxjs';
import {
  changed,
  debouncePerKey,
  gone,
  Service,
  TrackedReads,
  wake,
  watchScoped,
  type Collection,
  type Reconcile,
  type Runtime,
} from '../../../../streams/index.ts';
import { hasPrefix } from '../manifests/annotations.ts';
import { serviceStackId } from '../names.ts';
import { DEPLOY_REASONS } from '../publish.ts';
import type { Section } from '../settings.ts';
import type { Shared } from '../stack-run.ts';
import { DEPLOY_TIMEOUT_MS, Stacks } from '../stacks.ts';
import { asksForBalancer, DOMAIN, hasOwnFinalizer } from './annotations.ts';
import { deployService, emitState } from './deploy.ts';

/** Deploys a Network Load Balancer for each Service that asks for one. */
export function serviceQueue(
  { cluster, settings$, reconcile, trace }: Runtime<Section>,
  shared: Shared,
): Observable<unknown> {
  if (!shared.account.settings.services) return EMPTY;
  const options = { project: wholeIfOurs };
  const all = cluster.watch(Service, options);
  const scoped = watchScoped(cluster, Service, settings$, { ...options, serverSide: [] });
  const timing$ = settings$.pipe(map(({ debounce, maxWait }) => ({ quietMs: debounce, maxWaitMs: maxWait })));
  const edited$ = all.changes$.pipe(
    filter(({ before, after }) => !!(before?.spec ?? after?.spec)),
    changed(inputsOf),
    wake(),
  );
  const unfinalized$ = all.changes$.pipe(
    filter(({ before, after }) => !!before && !!after && hasOwnFinalizer(before) && !hasOwnFinalizer(after)),
    wake(),
  );
  return defer(() => {
    const reads = new TrackedReads();
    return merge(edited$, unfinalized$, reads.stale$).pipe(
      trace('services'),
      debouncePerKey(timing$),
      reconcile(reconcileService(shared, all, scoped), {
        name: 'services',
        reads,
        inputs: [all, scoped],
        timeoutMs: DEPLOY_TIMEOUT_MS,
      }),
    );
  });
}

/** Of any other Service the cache keeps the name and labels alone. */
function wholeIfOurs(service: Service): Service {
  if (asksForBalancer(service) || hasOwnFinalizer(service)) return service;
  const { name, namespace, uid, resourceVersion, labels } = service.metadata;
  return { metadata: { name, namespace, uid, resourceVersion, labels } };
}

function inputsOf({ metadata: { annotations = {}, deletionTimestamp, uid }, spec }: Service): unknown {
  return [
    spec,
    uid,
    deletionTimestamp,
    Object.entries(annotations).filter(([name]) => hasPrefix(name, DOMAIN)),
  ];
}

function reconcileService(shared: Shared, all: Collection<Service>, scoped: Collection<Service>): Reconcile {
  const stacks = new Stacks(shared);
  return async (key, context) => {
    const id = serviceStackId(key);
    const found = context.read.input(all).get(key);
    const service = found?.spec && found;
    // A deployed Service that has gone must still be cleaned up: someone else removed its finalizer.
    if (service ? !(await context.read.get(scoped, key, () => true)) : !stacks.has(id)) {
      stacks.forget(id, context, { isOutOfScope: !!service && hasOwnFinalizer(service) });
      return service ? undefined : gone();
    }
    const stack = {
      cluster: shared.account.settings.clusterName,
      name: key,
      serviceUid: found?.metadata.uid ?? '',
    };
    const outcome = await stacks.run(stack, service ? [service] : [], context, {
      deploy: deployService,
      report: async (failure) => service && emitState(service, DEPLOY_REASONS, failure, context),
    });
    return outcome ?? gone();
  };
}
