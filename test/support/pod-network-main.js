// Runs in a network namespace that has only its own loopback device. See pod-network.ts.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createRelay } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

process.on('disconnect', () => process.exit());
const [{ pods, relays, tls }] = await once(process, 'message');
// What goes to 198.51.100.0/24 is dropped, as it is for a pod on a dead node.
const input = [
  'link set lo up',
  'route add 198.51.100.0/24 dev lo',
  ...pods.map((address) => `address add ${address} dev lo`),
].join('\n');
execFileSync('ip', ['-batch', '-'], { input });

async function echo(request, response) {
  const { method, url, headers, socket, httpVersion } = request;
  await once(request.resume(), 'end');
  if (headers['x-delay']) {
    process.send('delaying');
    await sleep(Number(headers['x-delay']));
  }
  if (headers['x-cookie-bytes'])
    response.setHeader('set-cookie', 'a='.padEnd(Number(headers['x-cookie-bytes']), 'x'));
  const [pod, port] = [socket.localAddress, socket.localPort];
  response.end(JSON.stringify({ pod, port, peerPort: socket.remotePort, method, url, headers, httpVersion }));
}

function upgrade({ headers }, socket) {
  const accept = createHash('sha1')
    .update(`${headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`)
    .digest('base64');
  socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  socket.on('error', () => socket.destroy()).pipe(socket);
}

const relayTo = (port) =>
  createRelay((client) => {
    const server = connect(port, '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => (client.destroy(), server.destroy()));
    client.pipe(server).pipe(client);
  });

const servers = [
  ...pods.flatMap((address) => [
    createServer(echo).on('upgrade', upgrade).listen(3000, address),
    createServer(echo).listen(3001, address),
    createTlsServer(tls, echo).listen(3443, address),
    createHttp2Server(echo).listen(3002, address),
  ]),
  ...relays.map(({ socketPath, port }) => relayTo(port).listen(socketPath)),
];
await Promise.all(servers.map((server) => server.listening || once(server, 'listening')));
// The parent relays NGINX's lookups to Weir, which is outside, through sockets that are made in here.
process.on('message', async ({ resolverPort }) => {
  const udp = createSocket('udp4').bind(resolverPort, '127.0.0.1');
  const tcp = createRelay().listen(resolverPort, '127.0.0.1');
  await Promise.all([once(udp, 'listening'), once(tcp, 'listening')]);
  for (const socket of [udp, tcp]) process.send({ resolverPort }, socket, () => socket.close());
});
process.send('ready');
