import { filter, merge, timeout, type Observable } from 'rxjs';
import {
  asError,
  findCondition,
  firstUnlessAborted,
  generationChanged,
  gone,
  requeueAfter,
  Secret,
  wake,
  watchOnDemand,
  withCondition,
  type Context,
  type Reconcile,
  type Runtime,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import { kindSets, type Binding } from '../model/kinds.ts';
import { readCredentials, type ConnectionSources } from './connection.ts';
import { kubeconfigIn } from './kubeconfig.ts';

const PERIOD_MS = { True: 60_000, False: 5000 };
const TIMEOUT_MS = 10_000;

/** Keeps the condition `Healthy` of every member. A delivery that starts or stops failing is a reason to look now. */
export function healthPipeline({ cluster, connect, reconcile }: Runtime<unknown>): Observable<unknown> {
  const members = cluster.watch(MemberCluster);
  const secrets = watchOnDemand(cluster, Secret);
  const failures = kindSets.map(({ Binding }) =>
    cluster.watch(Binding).changes$.pipe(
      filter(({ before, after }) => cannotDeliver(before) !== cannotDeliver(after)),
      wake(({ spec }) => [spec.targetCluster]),
    ),
  );
  return merge(members.changes$.pipe(generationChanged(), wake()), ...failures).pipe(
    reconcile(reportHealth({ members, secrets, connect }), {
      name: MemberCluster.plural,
      inputs: [members, secrets.metadata],
    }),
  );
}

function cannotDeliver(binding: Binding | undefined): boolean {
  return ['Applied', 'DiffReported'].some(
    (type) => findCondition(binding?.status?.conditions, type)?.status === 'False',
  );
}

function reportHealth(sources: ConnectionSources): Reconcile {
  return async (name, context) => {
    const { read, write, clock } = context;
    const problem = await probe(sources, name, context).then(() => undefined, asError);
    const member = read.input(sources.members).get(name);
    if (!member) return gone();
    const status = problem ? 'False' : 'True';
    const condition = {
      type: 'Healthy',
      status,
      reason: problem ? 'MemberClusterUnreachable' : 'MemberClusterReachable',
      message: problem?.name === 'TimeoutError' ? 'its API server does not answer' : (problem?.message ?? ''),
      observedGeneration: member.metadata.generation,
    } as const;
    const conditions = withCondition(member.status?.conditions, condition, clock.now());
    await write.updateStatus(MemberCluster, member, { ...member.status, conditions });
    return requeueAfter(PERIOD_MS[status]);
  };
}

/** On a connection of its own, so that a member with nothing to deliver holds none open. */
async function probe(sources: ConnectionSources, name: string, { read, signal }: Context): Promise<void> {
  const config = kubeconfigIn((await readCredentials(sources, name, read)).secret);
  const { api } = sources.connect(name, () => config);
  try {
    await firstUnlessAborted(api.read('/apis').pipe(timeout(TIMEOUT_MS)), signal);
  } finally {
    api.close();
  }
}
