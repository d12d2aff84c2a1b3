import { finalize, merge, switchMap, type Observable } from 'rxjs';
import { distinctMap, Ingress, localCollection, watchScoped, type Runtime } from '../../../streams/index.ts';
import { groupIngresses, groupPipeline } from '../groups/index.ts';
import { createAccount, type Account } from './aws/account.ts';
import type { Connection } from './aws/api.ts';
import { deployGroups } from './deploy.ts';
import { gateQueue } from './gates/release.ts';
import { hasPrefix } from './manifests/annotations.ts';
import { CLASS_ANNOTATION, RELEASE } from './manifests/record.ts';
import { unservedNotices } from './notices.ts';
import { serviceQueue } from './services/pipeline.ts';
import { awsSettings, type Section } from './settings.ts';
import type { Shared } from './stack-run.ts';
import { DEPLOY_TIMEOUT_MS } from './stacks.ts';
import { bindingQueues } from './target-group-bindings/pipeline.ts';
import { bindingTriggers } from './targets/bindings.ts';
import { reconcileTargets } from './targets/effects.ts';
import { groupIndex, createWatches } from './watches.ts';

type AlbRuntime = Runtime<Section>;

export function albPipeline(runtime: AlbRuntime, { aws, close }: Connection): Observable<unknown> {
  return runtime.settings$.pipe(
    distinctMap(awsSettings),
    switchMap((settings) => queues(runtime, createAccount(aws, settings, runtime.cluster.clock))),
    finalize(close),
  );
}

/** Two queues deploy ingress groups and Services, and a third registers their targets. */
function queues(runtime: AlbRuntime, account: Account): Observable<unknown> {
  const { cluster, settings$, reconcile } = runtime;
  const watches = createWatches(cluster);
  const scoped = watchScoped(cluster, Ingress, settings$, { serverSide: [] });
  const shared: Shared = {
    watches,
    account,
    bindings: localCollection('TargetGroup'),
    statuses: localCollection('TargetGroup status'),
    boundStacks: localCollection('Bound stack'),
  };
  const { bindings } = shared;
  const { ingresses, classes, services, slices, secrets, pods, nodes } = watches;

  return merge(
    bindingTriggers(bindings).pipe(
      reconcile(reconcileTargets(shared), {
        name: 'targets',
        inputs: [bindings, services, slices, pods, nodes],
      }),
    ),
    bindingQueues(runtime, shared),
    serviceQueue(runtime, shared),
    gateQueue(runtime, shared),
    runtime.report(unservedNotices(shared)),
    groupPipeline(runtime, {
      groups: groupIngresses(ingresses, groupIndex(watches, account.settings.ingressClass)),
      isRelevant: (name) => hasPrefix(name) || name === CLASS_ANNOTATION || name === RELEASE,
      deploy: deployGroups(shared, scoped),
      inputs: [scoped, classes, services, secrets.metadata],
      timeoutMs: DEPLOY_TIMEOUT_MS,
    }),
  );
}
