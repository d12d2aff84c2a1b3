import { map, merge, NEVER, startWith, switchMap, type Observable } from 'rxjs';
import {
  allow,
  CustomResourceDefinition,
  defineReconciler,
  distinctMap,
  Secret,
  type Index,
  type Notice,
  type Runtime,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET, MemberCluster } from '../../kinds/member-cluster.ts';
import { deliveryPipeline } from '../delivery/pipeline.ts';
import { bothOf, rolloutCrds, twins } from '../model/kinds.ts';
import { watchMembers } from '../model/members.ts';
import { overrideKinds } from '../snapshots/overrides.ts';
import { placementPipeline } from './pipeline.ts';
import { settingsSchema, type Settings } from './settings.ts';

export const placement = defineReconciler({
  section: 'placement',
  summary:
    'Schedules placements and delivers their snapshots to member clusters, in place of a KubeFleet hub.',
  settings: settingsSchema,
  crds: rolloutCrds,
  rules: [
    ...allow(['read'], MemberCluster, Secret, CustomResourceDefinition, ...overrideKinds),
    ...allow(['read', 'patch', 'status'], ...bothOf('Placement')),
    ...allow(['read', 'create', 'patch', 'status', 'delete'], ...bothOf('PolicySnapshot', 'Binding')),
    ...allow(['read', 'delete'], ...bothOf('Snapshot')),
  ],
  run: unlessHubIsPresent,
});

const AGENT = 'agent';
const byAgent: Index<MemberCluster> = ({ metadata, status }) =>
  Array.isArray(status?.agentStatus) && !metadata.annotations?.[KUBECONFIG_SECRET] ? [AGENT] : [];

/** A member that reports through an agent shows that a KubeFleet hub does this work. Two would fight. */
function unlessHubIsPresent(runtime: Runtime<Settings>): Observable<unknown> {
  const hubMember$ = watchMembers(runtime.cluster).current$.pipe(
    map((view) => view.lookup(byAgent, AGENT)[0]?.metadata.name),
  );
  return merge(
    hubMember$.pipe(
      distinctMap((name) => name !== undefined),
      switchMap((hasHub) =>
        hasHub
          ? NEVER
          : merge(
              ...twins.flatMap((kinds) => [
                placementPipeline(kinds, runtime),
                deliveryPipeline(kinds, runtime),
              ]),
            ),
      ),
    ),
    runtime.report(hubMember$.pipe(startWith(undefined), distinctMap(noticesFor))),
  );
}

function noticesFor(hubMember: string | undefined): Notice[] {
  const message = `standing by, because the MemberCluster ${hubMember} has a KubeFleet agent and no annotation ${KUBECONFIG_SECRET}`;
  return hubMember ? [{ message, isProblem: true }] : [];
}
