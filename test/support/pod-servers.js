// What each pod of the test network runs. A request says in its headers how it wants to be answered.
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Returns the servers of one address. All pods share what they record. */
export function podServers(tls) {
  const recorded = new Map();
  const held = new Map();
  const releaseOf = (name) => held.getOrInsertComputed(name, () => Promise.withResolvers());

  function describe({ method, url, headers, socket, httpVersion }) {
    const seen = {
      pod: socket.localAddress,
      port: socket.localPort,
      peerPort: socket.remotePort,
      method,
      url,
      headers,
      httpVersion,
    };
    if (!socket.encrypted) return seen;
    const { name: cipher, version } = socket.getCipher();
    return {
      ...seen,
      tls: { cipher, version, name: socket.servername, client: socket.getPeerCertificate().subject?.CN },
    };
  }

  async function echo(request, response) {
    const { url, headers } = request;
    const seen = describe(request);
    if (url.startsWith('/recorded/'))
      return response.end(JSON.stringify({ all: recorded.get(url.slice(10)) ?? [] }));
    if (url.startsWith('/release/')) releaseOf(url.slice(9)).resolve();
    if (headers['x-record']) recorded.getOrInsert(headers['x-record'], []).push(seen);
    if (headers['x-hold-unread']) await releaseOf(headers['x-hold-unread']).promise;
    seen.body = (await text(request).catch(() => '')).slice(0, 100);
    if (headers['x-hold']) await releaseOf(headers['x-hold']).promise;
    if (headers['x-delay']) {
      process.send('delaying');
      await sleep(Number(headers['x-delay']));
    }
    if (headers['x-cookie-bytes'])
      response.setHeader('set-cookie', 'a='.padEnd(Number(headers['x-cookie-bytes']), 'x'));
    // Port 3001 stands for a backend that does not know the request, such as one for error pages.
    const reply = seen.port === 3001 ? {} : JSON.parse(headers['x-reply'] ?? '{}');
    if (reply.onlyFrom && reply.onlyFrom !== seen.pod) return response.end(JSON.stringify(seen));
    response.writeHead(reply.status ?? 200, reply.headers);
    if (reply.bytes) response.end('x'.repeat(reply.bytes), () => (seen.isSent = true));
    else if (reply.thenHolds)
      response.write('first', () => releaseOf(reply.thenHolds).promise.then(() => response.end()));
    else response.end(JSON.stringify(seen));
  }

  /** Lets in a client with the cookie `session=ok`, and says in X-Seen what it was asked. */
  function authenticate(request, response) {
    const seen = describe(request);
    if (request.headers['x-record'])
      recorded.getOrInsert(`auth-${request.headers['x-record']}`, []).push(seen);
    const isKnown = request.headers.cookie?.includes('session=ok');
    const own = isKnown ? { 'x-user': 'ann' } : {};
    const cookie = request.headers['x-refresh'] ? { 'set-cookie': 'refreshed=1' } : {};
    response
      .writeHead(isKnown ? 200 : 401, {
        ...own,
        ...cookie,
        'x-seen': JSON.stringify(seen),
        'content-length': 0,
      })
      .end();
  }

  return (address) => [
    createServer(echo).on('upgrade', upgrade).listen(3000, address),
    createServer(echo).listen(3001, address),
    createHttp2Server(echo).listen(3002, address),
    createServer({ keepAliveTimeout: 600_000 }, authenticate).listen(3003, address),
    createTcpServer(fastcgi).listen(3004, address),
    createTlsServer({ ...tls, requestCert: true, rejectUnauthorized: false }, echo).listen(3443, address),
  ];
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

/** Answers with the parameters, all of which must be shorter than 128 bytes. */
function fastcgi(socket) {
  const [PARAMS, STDIN, STDOUT, END] = [4, 5, 6, 3];
  const record = (type, body) =>
    Buffer.concat([Buffer.of(1, type, 0, 1, body.length >> 8, body.length, 0, 0), body]);
  const parameters = {};
  let unread = Buffer.alloc(0);
  socket.on('error', () => socket.destroy());
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 8 && unread.length >= 8 + unread.readUInt16BE(4) + unread[6]) {
      const [type, body] = [unread[1], unread.subarray(8, 8 + unread.readUInt16BE(4))];
      unread = unread.subarray(8 + body.length + unread[6]);
      for (let at = 0; type === PARAMS && at < body.length; at += 2 + body[at] + body[at + 1]) {
        const middle = at + 2 + body[at];
        parameters[body.toString('utf8', at + 2, middle)] = body.toString(
          'utf8',
          middle,
          middle + body[at + 1],
        );
      }
      const answer = Buffer.from(`Content-Type: application/json\r\n\r\n${JSON.stringify({ parameters })}`);
      if (type === STDIN && body.length === 0)
        socket.end(Buffer.concat([record(STDOUT, answer), record(END, Buffer.alloc(8))]));
    }
  });
}
