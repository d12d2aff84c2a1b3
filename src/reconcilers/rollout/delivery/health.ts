import { NEVER, startWith, timeout, type Observable } from 'rxjs';
import {
  asError,
  currentCondition,
  defineIndex,
  firstUnlessAborted,
  gone,
  perIndex,
  requeueAfter,
  Secret,
  watchOnDemand,
  withCondition,
  type Collection,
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

const byName = defineIndex<MemberCluster>('name', ({ metadata }) => [metadata.name]);
const byFailingMember = defineIndex<Binding>('failing member', (binding) =>
  ['Applied', 'DiffReported'].some((type) => currentCondition(binding, type)?.status === 'False')
    ? [binding.spec.targetCluster]
    : [],
);

/** Keeps the condition `Healthy` of every member. Each has a queue of its own, so one that hangs delays no other. */
export function healthPipeline({ cluster, connect, reconcile }: Runtime<unknown>): Observable<unknown> {
  const sources = { members: cluster.watch(MemberCluster), secrets: watchOnDemand(cluster, Secret), connect };
  const bindings = kindSets.map(({ Binding }) => cluster.watch(Binding));
  return sources.members.changes$.pipe(
    perIndex(byName, ({ value: name }) =>
      NEVER.pipe(
        startWith({ key: name, causes: ['it is a member'] }),
        reconcile(reportHealth(sources, bindings), {
          name: `${MemberCluster.plural}/${name}`,
          inputs: [sources.members, sources.secrets.metadata],
        }),
      ),
    ),
  );
}

function reportHealth(sources: ConnectionSources, bindings: readonly Collection<Binding>[]): Reconcile {
  return async (name, context) => {
    const { read, write, clock } = context;
    // A delivery that starts or stops failing is a reason to look now.
    for (const each of bindings) await read.list(each, byFailingMember, name, exists);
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

const exists = (): boolean => true;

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
