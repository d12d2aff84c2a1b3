import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { Agent, createServer, request } from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { parseYamlDocuments } from '../../src/streams/index.ts';

/**
 * Makes one API server act as many members, as a thousand servers do not fit on one machine. A request's token is
 * its member's name, and the member's `namespace` is stored in a namespace of that name. Members that shared their
 * objects would prune and revert each other's.
 */
export async function startMemberProxy({ folder, port, kubeconfig }, namespace) {
  const [cert, key] = await Promise.all(
    ['crt', 'key'].map((ending) => readFile(join(folder, `apiserver.${ending}`))),
  );
  const [{ users }] = parseYamlDocuments(await readFile(kubeconfig, 'utf8'));
  const agent = new Agent({ keepAlive: true, ca: cert });
  const moved = (json, from, to) => json.replaceAll(`"namespace":"${from}"`, `"namespace":"${to}"`);

  const server = createServer({ cert, key, noDelay: true }, async (incoming, response) => {
    const { authorization, accept, 'content-type': type = 'application/json' } = incoming.headers;
    const member = authorization.replace('Bearer ', '');
    const body = moved(await text(incoming).catch(() => ''), namespace, member);
    const path = incoming.url.replace(`/namespaces/${namespace}/`, `/namespaces/${member}/`);
    const headers = { accept, 'content-type': type, authorization: `Bearer ${users[0].user.token}` };

    async function* movedBack(chunks) {
      let rest = '';
      for await (const chunk of chunks) {
        rest += chunk;
        const end = rest.lastIndexOf('\n') + 1;
        yield moved(rest.slice(0, end), member, namespace);
        rest = rest.slice(end);
      }
      yield moved(rest, member, namespace);
    }
    const options = { host: '127.0.0.1', port, agent, method: incoming.method, path, headers };
    const outgoing = request(options, (answer) => {
      const { 'content-length': _, ...others } = answer.headers;
      response.writeHead(answer.statusCode, others).flushHeaders();
      pipeline(answer.setEncoding('utf8'), movedBack, response, () => {});
    });
    outgoing.on('error', () => response.destroy()).end(body);
    response.on('close', () => response.writableFinished || outgoing.destroy());
  });
  server.keepAliveTimeout = 90_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    port: server.address().port,
    connections: promisify(server.getConnections.bind(server)),
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
