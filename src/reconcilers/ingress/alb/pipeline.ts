import { finalize, merge, switchMap, type Observable } from 'rxjs';
import { distinctMap, Ingress, localCollection, watchScoped, type Runtime } from '../../../streams/index.ts';
import { groupIngresses, groupPipeline } from '../groups/index.ts';
import { createAccount, type Account } from './aws/account.ts';
import type { Connection } from './aws/api.ts';
import { deployGroups } from './deploy.ts';
import { hasPrefix } from './manifests/annotations.ts';
import { CLASS_ANNOTATION, RELEASE } from './manifests/record.ts';
import { awsSettings, type Section } from './settings.ts';
import { bindingQueues } from './target-group-bindings/pipeline.ts';
import { bindingTriggers, type Binding, type TargetStatus } from './targets/bindings.ts';
import { reconcileTargets } from './targets/effects.ts';
import { groupIndex, createWatches } from './watches.ts';

type AlbRuntime = Runtime<Section>;

/** A group's first run makes up to a hundred target groups and rules, at the pace that AWS allows. */
const DEPLOY_TIMEOUT_MS = 15 * 60_000;

export function albPipeline(runtime: AlbRuntime, { aws, close }: Connection): Observable<unknown> {
  return runtime.settings$.pipe(
    distinctMap(awsSettings),
    switchMap((settings) => queues(runtime, createAccount(aws, settings, runtime.cluster.clock))),
    finalize(close),
  );
}

/** One queue deploys ingress groups, and another registers their targets. Users' own bindings have theirs. */
function queues(runtime: AlbRuntime, account: Account): Observable<unknown> {
  const { cluster, settings$, reconcile } = runtime;
  const watches = createWatches(cluster);
  const scoped = watchScoped(cluster, Ingress, settings$, { serverSide: [] });
  const bindings = localCollection<Binding>('TargetGroup');
  const statuses = localCollection<TargetStatus>('TargetGroup status');
  const { ingresses, classes, services, slices, secrets, pods, nodes } = watches;

  return merge(
    bindingTriggers(bindings).pipe(
      reconcile(reconcileTargets(bindings, statuses, watches, account), {
        name: 'targets',
        inputs: [bindings, services, slices, pods, nodes],
      }),
    ),
    bindingQueues(runtime, watches, account),
    groupPipeline(runtime, {
      groups: groupIngresses(ingresses, groupIndex(watches, account.settings.ingressClass)),
      isRelevant: (name) => hasPrefix(name) || name === CLASS_ANNOTATION || name === RELEASE,
      deploy: deployGroups({ watches, scoped, account, bindings, statuses }),
      inputs: [scoped, classes, services, secrets.metadata],
      timeoutMs: DEPLOY_TIMEOUT_MS,
    }),
  );
}
