import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';

/** A CONNECT proxy on loopback. It notes the host that each tunnel asks for, and leads them all to one local port. */
export async function startConnectProxy(port) {
  const hosts = new Set();
  const server = createServer().on('connect', ({ url }, client) => {
    hosts.add(url.split(':')[0]);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(port, '127.0.0.1'), client, () => client.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { address: `127.0.0.1:${server.address().port}`, hosts, stop: () => server.close() };
}
