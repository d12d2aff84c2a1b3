import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { KubeConfig } from '@kubernetes/client-node';
import { expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { ConfigMap, createCluster, httpApi } from '../../../src/streams/index.ts';

/** Lists from a server that compresses its answer if asked to, and then passes it through `edit`. */
async function listFrom(items, edit = (bytes) => bytes) {
  const list = JSON.stringify({ metadata: { resourceVersion: '1' }, items });
  await using server = createServer(({ headers }, response) => {
    if (headers['accept-encoding'] !== 'gzip') return response.writeHead(406).end();
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(edit(gzipSync(list)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const config = new KubeConfig();
  const address = `http://127.0.0.1:${server.address().port}`;
  config.loadFromClusterAndUser({ name: 'a', server: address, skipTLSVerify: true }, { name: 'a' });
  const api = httpApi(() => config);
  return await firstValueFrom(createCluster(api).list(ConfigMap)).finally(() => api.close());
}

const items = [{ metadata: { name: 'a' }, data: { text: 'é€'.repeat(200_000) } }];

test('a list is asked for with gzip, and characters survive the edges of its chunks', async () => {
  expect(await listFrom(items)).toEqual(items);
});

test('a compressed list that is cut short is a failure, and not an empty list', async () => {
  await expect(listFrom(items, (bytes) => bytes.subarray(0, 100))).rejects.toThrow('Z_BUF_ERROR');
});
