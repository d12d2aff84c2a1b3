import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A loopback TCP proxy that can break its connections. `target` is a port, or gives one for each connection. */
export async function startProxy(target) {
  const links = new Set();
  let mode = 'pass';
  const freeze = ({ client, server }) => [client, server].forEach((socket) => socket.unpipe().pause());

  const listener = createServer({ noDelay: true }, (client) => {
    if (mode === 'refuse') return void client.resetAndDestroy();
    const server = connect({
      port: typeof target === 'function' ? target() : target,
      host: '127.0.0.1',
      noDelay: true,
    });
    const link = { client, server, stalled: mode === 'stall' };
    links.add(link);
    const drop = () => {
      links.delete(link);
      client.destroy();
      server.destroy();
    };
    client.on('error', drop).on('close', drop);
    // A stalled link must not pass on even the server's goodbye.
    for (const event of ['error', 'close']) server.on(event, () => link.stalled || drop());
    if (!link.stalled) client.pipe(server).pipe(client);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  const proxy = {
    port: listener.address().port,
    connections: () => links.size,
    /** Resets the open connections. */
    reset: () => links.forEach(({ client }) => client.resetAndDestroy()),
    /** Ends the open connections cleanly, and resolves once their clients have let go. Call it between requests. */
    closeAll: () => Promise.all([...links].map(({ client }) => once(client.end(), 'close').catch(() => {}))),
    /** The open connections go silent for good, without closing. New ones work. */
    stall: () => links.forEach((link) => freeze(Object.assign(link, { stalled: true }))),
    /** What happens to new connections: `pass`, `stall` or `refuse`. */
    admit: (next) => void (mode = next),
    async stop() {
      proxy.reset();
      await once(listener.close(), 'close');
    },
  };
  return proxy;
}
