import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

/** Does kube-proxy's job on loopback: passes each connection to the next of the ports that are ready. */
export async function startServiceProxy(
  readyPorts: () => Promise<number[]>,
): Promise<{ port: number } & Disposable> {
  const sockets = new Set<Socket>();
  let turn = 0;
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket)).on('error', () => socket.destroy());
    void readyPorts().then((ports) => {
      const port = ports[turn++ % ports.length];
      if (port === undefined || socket.destroyed) return void socket.destroy();
      pipeline(socket, connect({ port, host: '127.0.0.1', noDelay: true }), socket, () => undefined);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    [Symbol.dispose]: () => {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
