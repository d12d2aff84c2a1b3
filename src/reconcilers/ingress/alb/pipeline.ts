import { finalize, merge, switchMap, tap, type Observable } from 'rxjs';
import { distinctMap, Ingress, localCollection, watchScoped, type Runtime } from '../../../streams/index.ts';
import { groupIngresses, groupPipeline } from '../groups/index.ts';
import { accountOn, type Account } from './aws/account.ts';
import type { Connection } from './aws/port.ts';
import { deployGroups } from './deploy.ts';
import { PREFIX } from './manifests/annotations.ts';
import { CLASS_ANNOTATION } from './manifests/classes.ts';
import { deploymentSettings, type Section } from './settings.ts';
import { bindingTriggers, type Binding } from './targets/bindings.ts';
import { keepTargets, watchWorkloads } from './targets/effects.ts';
import { groupingOn, watchesOn } from './watches.ts';

type AlbRuntime = Runtime<Section>;

/** A first deployment makes up to a hundred target groups and rules, at the pace that AWS allows. */
const DEPLOYMENT_MS = 15 * 60_000;

export function albPipeline(runtime: AlbRuntime, { aws, close }: Connection): Observable<unknown> {
  return runtime.settings$.pipe(
    distinctMap(deploymentSettings),
    switchMap((settings) => queues(runtime, accountOn(aws, settings, runtime.cluster.clock))),
    finalize(close),
  );
}

/** Two queues: groups, which own rules, and target groups, which follow endpoints. */
function queues(runtime: AlbRuntime, account: Account): Observable<unknown> {
  const { cluster, settings$, reconcile } = runtime;
  const watches = watchesOn(cluster);
  const workloads = watchWorkloads(cluster, watches);
  const scoped = watchScoped(cluster, Ingress, settings$, { serverSide: [] });
  const bindings = localCollection<Binding>('TargetGroup');
  const attempted = localCollection<true>('attempted TargetGroup');
  const { ingresses, classes, services, slices, secrets } = watches;

  return merge(
    bindingTriggers(bindings).pipe(
      reconcile(keepTargets(bindings, workloads, account), {
        name: 'targets',
        inputs: [bindings, services, slices, workloads.pods, workloads.nodes],
      }),
      // A failed run counts too, or one broken target group would hold up its whole ingress group.
      tap(({ key, outcome: { type } }) => {
        if (type !== 'aborted') attempted.edit([[key, type === 'gone' ? undefined : true]]);
      }),
    ),
    groupPipeline(runtime, {
      groups: groupIngresses(ingresses, groupingOn(watches, account.settings.ingressClass)),
      isRelevant: (name) => name.startsWith(PREFIX) || name === CLASS_ANNOTATION,
      deploy: deployGroups({ watches, scoped, account, bindings, attempted }),
      inputs: [scoped, classes, services, secrets.metadata],
      timeoutMs: DEPLOYMENT_MS,
    }),
  );
}
