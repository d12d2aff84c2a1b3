import { map, merge, NEVER, startWith, switchMap, type Observable } from 'rxjs';
import { defineIndex, distinctMap, type Notice, type Runtime } from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';

const AGENT = 'agent';
const byAgent = defineIndex<MemberCluster>('agent', ({ metadata, status }) =>
  Array.isArray(status?.agentStatus) && !metadata.annotations?.[KUBECONFIG_SECRET] ? [AGENT] : [],
);

/** Stops `work` while a member reports through a KubeFleet agent, because then a KubeFleet hub does the same work. */
export function unlessKubeFleetRuns(
  runtime: Runtime<unknown>,
  work: () => Observable<unknown>,
): Observable<unknown> {
  const hubMember$ = runtime.cluster
    .watch(MemberCluster)
    .current$.pipe(map((view) => view.lookup(byAgent, AGENT)[0]?.metadata.name));
  return merge(
    hubMember$.pipe(
      distinctMap((name) => name !== undefined),
      switchMap((hasHub) => (hasHub ? NEVER : work())),
    ),
    runtime.report(hubMember$.pipe(startWith(undefined), distinctMap(noticesFor))),
  );
}

function noticesFor(hubMember: string | undefined): Notice[] {
  const message = `standing by, because the MemberCluster ${hubMember} has a KubeFleet agent and no annotation ${KUBECONFIG_SECRET}`;
  return hubMember ? [{ message, isProblem: true }] : [];
}
