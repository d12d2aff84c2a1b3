import { Duplex } from 'node:stream';
import { WebSocketHandler } from '@kubernetes/client-node/dist/web-socket-handler.js';
import type { KubeConfig } from '../../api/kubeconfig.ts';
import type { ObjectName } from '../../objects/object.ts';

const [DATA, ERRORS] = [0, 1];
const PORT_BYTES = 2;

/** A connection to a port on a pod's loopback, as `kubectl port-forward` makes one. */
export async function portForward(
  config: KubeConfig,
  { namespace = '', name }: ObjectName,
  port: number,
): Promise<Duplex> {
  const connection = new Duplex({
    read: () => undefined,
    write: (chunk: Buffer, _, done) => socket.send(Buffer.concat([Buffer.of(DATA), chunk]), done),
    destroy: (error, done) => {
      socket.terminate();
      done(error);
    },
  });
  const started = new Set<number>();
  const receive = (channel: number, frame: Buffer): boolean => {
    // Each channel starts with the number of its port.
    const bytes = started.has(channel) ? frame : frame.subarray(PORT_BYTES);
    started.add(channel);
    if (bytes.length > 0 && channel === DATA) connection.push(bytes);
    if (bytes.length > 0 && channel === ERRORS) connection.destroy(new Error(bytes.toString()));
    return true;
  };
  const pod = `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}`;
  const socket = await new WebSocketHandler(config)
    .connect(`${pod}/portforward?ports=${port}`, null, receive)
    .catch(({ message }: { message: string }) => {
      throw new Error(explain(message));
    });
  socket.on('close', () => connection.push(null)).on('error', (error) => connection.destroy(error));
  return connection;
}

function explain(message: string): string {
  if (message.endsWith(' 403'))
    return 'you may not port-forward to it: ask for get and create on pods/portforward';
  return message.endsWith(' 404') ? 'there is no such pod' : message;
}
