// Runs in a network namespace that has only its own loopback device. See pod-network.ts.
import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer as createRelay } from 'node:net';
import { podServers } from './pod-servers.js';

process.on('disconnect', () => process.exit());
const [{ pods, relays, tls }] = await once(process, 'message');
// What goes to 198.51.100.0/24 is dropped, as it is for a pod on a dead node.
const input = [
  'link set lo up',
  'route add 198.51.100.0/24 dev lo',
  ...pods.map((address) => `address add ${address} dev lo`),
].join('\n');
execFileSync('ip', ['-batch', '-'], { input });

const relayTo = (port) =>
  createRelay((client) => {
    const server = connect(port, '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => (client.destroy(), server.destroy()));
    client.pipe(server).pipe(client);
  });

const servers = [
  ...pods.flatMap(podServers(tls)),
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
