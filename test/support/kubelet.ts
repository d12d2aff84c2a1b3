import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { WebSocketServer } from 'ws';
import { Node, Pod } from '../../src/streams/index.ts';

/** Makes a pod on a stand-in for a kubelet, which forwards one port of that pod to the same port on loopback. */
export async function startForwardingPod(box, name, port) {
  const [cert, key] = await Promise.all(
    ['crt', 'key'].map((ending) => readFile(join(box.plane.folder, `apiserver.${ending}`))),
  );
  const server = createServer({ cert, key });
  new WebSocketServer({
    server,
    verifyClient: ({ req }) => req.url === `/portForward/weir-system/${name}?port=${port}`,
    handleProtocols: (offered) => offered.has('v4.channel.k8s.io') && 'v4.channel.k8s.io',
  }).on('connection', (socket) => {
    for (const channel of [0, 1]) socket.send(Buffer.of(channel, port % 256, port >> 8));
    const pod = connect(port, '127.0.0.1')
      .on('data', (bytes) => socket.send(Buffer.concat([Buffer.of(0), bytes])))
      .on('error', ({ message }) => socket.send(Buffer.from(`\x01${message}`)))
      .on('close', () => socket.close());
    socket.on('message', (frame) => pod.write(frame.subarray(1))).on('close', () => pod.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  await box.create(Node, {
    metadata: { name },
    status: {
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
    },
  });
  await box.create(Pod, {
    metadata: { name, namespace: 'weir-system' },
    spec: { nodeName: name, serviceAccountName: 'weir', containers: [{ name: 'weir', image: 'weir' }] },
  });
  return { [Symbol.dispose]: () => server.close().closeAllConnections() };
}
