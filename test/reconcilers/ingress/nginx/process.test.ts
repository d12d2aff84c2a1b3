import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { nginx } from '../../../../src/reconcilers/ingress/nginx/index.ts';
import { DEFAULT_GLOBALS } from '../../../../src/reconcilers/ingress/nginx/model/globals.ts';
import { TrafficMetrics } from '../../../../src/reconcilers/ingress/nginx/server/metrics.ts';
import { Nginx } from '../../../../src/reconcilers/ingress/nginx/server/nginx.ts';
import { memoryRuntime } from '../../../../src/testing/index.ts';
import { eventually } from '../../../support/eventually.ts';
import { loopbackNginx } from '../../../support/nginx.ts';
import { describeWith } from '../../../support/suite.ts';

const LINGERING = 'lingering_time 1h; lingering_timeout 1h; location / { return 204; }';

describeWith(['nginx', 'bash'], 'An NGINX whose errors name no line', () => {
  let client, folder, server;

  function load(...texts) {
    const lines = [{ text: 'ssl_reject_handshake on;' }, ...texts.map((text) => ({ text, sourceId: text }))];
    return server.load({
      sites: new Map([['*', { lines, upstreams: [], files: [] }]]),
      globals: DEFAULT_GLOBALS['nginx.org'],
    });
  }

  beforeAll(async () => {
    [client, folder] = await Promise.all([loopbackNginx(), mkdtemp(join(tmpdir(), 'weir-binary-'))]);
    const nginxBinary = join(folder, 'nginx');
    const filter = 'while read -r line; do echo "${line% in /*}"; done >&2';
    await writeFile(
      nginxBinary,
      `#!/usr/bin/env bash\nexec '${client.flags.nginxBinary}' "$@" 2> >(${filter})\n`,
      { mode: 0o700 },
    );
    const { flags, log, metrics } = memoryRuntime(nginx, {
      flags: { ...client.flags, nginxBinary, nginxAccessLog: 'false' },
    });
    server = new Nginx(flags, log, new TrafficMetrics(metrics));
    await load(LINGERING);
  });
  afterAll(async () => {
    await server?.stop();
    await rm(folder, { recursive: true, force: true });
  });

  test('has the culprit found by halving, and goes on serving', async () => {
    const texts = Array.from(
      { length: 9 },
      (_, index) => `location /${index} { ${index === 6 ? 'nonesuch' : 'return 200'}; }`,
    );
    expect(await load(...texts)).toMatchObject({
      sourceId: texts[6],
      message: 'unknown directive "nonesuch"',
    });
    expect(await client.status('http://any.test')).toBe(204);
  });

  test('keeps eight sets of old workers, and then closes the connections of the oldest', async () => {
    const sockets = [];
    const now = jest.spyOn(performance, 'now');
    try {
      for (let reload = 0; reload < 8; reload++) {
        expect(server.makeRoom()).toBe(true);
        // The answer shows that a worker has the connection, and the rest of the body never comes.
        const socket = connect(client.httpPort, '127.0.0.1').on('error', () => undefined);
        socket.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n');
        await once(socket, 'data');
        sockets.push(socket);
        await load(LINGERING);
      }
      now.mockReturnValueOnce(0);
      expect(server.makeRoom()).toBe(false);
      now.mockReturnValueOnce(Infinity);
      expect(server.makeRoom()).toBe(true);
      await eventually(() => sockets[0].closed);
      expect(sockets.filter(({ closed }) => closed)).toHaveLength(1);
    } finally {
      now.mockRestore();
      for (const socket of sockets) socket.destroy();
    }
  });
});
