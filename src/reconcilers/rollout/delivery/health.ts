import { timeout } from 'rxjs';
import {
  asError,
  firstUnlessAborted,
  requeueAfter,
  withCondition,
  type Collection,
  type Reconcile,
} from '../../../streams/index.ts';
import { MemberCluster } from '../../kinds/member-cluster.ts';
import type { MemberConnection } from './connection.ts';

const PERIOD_MS = { True: 30_000, False: 5000 };
const TIMEOUT_MS = 10_000;

/** Keeps the condition `Healthy` of the member that the key names. */
export function probeMember(members: Collection<MemberCluster>, connection: MemberConnection): Reconcile {
  return async (name, context) => {
    const { read, write, signal, clock } = context;
    const problem = await connection
      .cluster(context)
      .then(({ api }) => firstUnlessAborted(api.read('/apis').pipe(timeout(TIMEOUT_MS)), signal))
      .then(() => undefined, asError);
    const member = read.input(members).get(name);
    if (!member) return;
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
