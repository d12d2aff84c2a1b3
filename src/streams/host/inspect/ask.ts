import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { KubeConfig } from '../../api/kubeconfig.ts';
import type { Address } from '../serve.ts';
import type { Question } from './explain.ts';
import { replicaName, type Leader } from './leaders.ts';
import type { Explanation } from './protocol.ts';

const TIMEOUT_MS = 15_000;
/** Far more than a real answer holds. Anyone who can write a Lease can pose as a leader. */
const MAX_ANSWER_LENGTH = 8_000_000;

/** Asks a process at its debug address, or over a connection that leads there. */
export async function ask(
  { host = '127.0.0.1', port }: Address,
  question: Question,
  connection?: Duplex,
): Promise<Explanation> {
  const request = get({
    host,
    port,
    path: `/why?${new URLSearchParams({ ...question }).toString()}`,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(connection ? { createConnection: () => connection } : { agent: false }),
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  let text = '';
  for await (const chunk of response.setEncoding('utf8')) {
    text += chunk as string;
    if (text.length > MAX_ANSWER_LENGTH) throw new Error('its answer is too long');
  }
  const answer = response.statusCode === 200 ? (JSON.parse(text) as Partial<Explanation>) : {};
  if (!Array.isArray(answer.keys)) throw new Error('what answers there is another program or version');
  return answer as Explanation;
}

/** Asks a leader: directly if it is this very pod or host, and otherwise through the API server. */
export async function askLeader(
  config: KubeConfig,
  leader: Leader,
  question: Question,
): Promise<Explanation> {
  const { namespace, replica, debugPort: port } = leader;
  if (replica === replicaName()) return ask({ host: undefined, port }, question);
  const { portForward } = await import('./port-forward.ts');
  const late = once(AbortSignal.timeout(TIMEOUT_MS), 'abort').then(() =>
    Promise.reject(new Error('no answer in time')),
  );
  const connection = await Promise.race([portForward(config, { namespace, name: replica }, port), late]);
  return ask({ host: undefined, port }, question, connection).finally(() => connection.destroy());
}
