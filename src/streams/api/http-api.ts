import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { defer, from, mergeMap, Observable, of, retry, tap, throwError, type Subscriber } from 'rxjs';
import { parseJson } from '../objects/large-integers.ts';
import { ApiError, hasCode, refusal, unreachable, warningsIn, type Status } from './api-error.ts';
import type { Api, ApiRequest, WatchEvent } from './api.ts';
import { Credentials, type Session } from './credentials.ts';
import { toHttp, type HttpRequest } from './http-request.ts';
import type { KubeConfig } from './kubeconfig.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
/** How a list of a built-in kind starts. One of a custom kind has its metadata last. */
const LIST_METADATA = /^\{[^{]*"metadata":(\{[^{}]*\}),"items":/;

/** Each chunk is a round trip to a worker thread, so a page should take few. */
const GUNZIP_CHUNK_BYTES = 256 << 10;

type Receive<T> = (body: Readable, subscriber: Subscriber<T>, request?: ApiRequest) => void;

/** The API port over pooled HTTP/1.1 connections. `load` is called again when the server refuses a token. */
export function httpApi(load: () => KubeConfig, userAgent = 'weir'): Api {
  const credentials = new Credentials(load);

  function call<T>(build: () => HttpRequest, receive: Receive<T>, request?: ApiRequest): Observable<T> {
    return defer(() => {
      const session = credentials.session();
      return from(session).pipe(
        mergeMap((opened) => exchange(opened, build(), receive, request)),
        tap({ error: (error: unknown) => hasCode(error, 401) && credentials.forget(session) }),
      );
    }).pipe(
      retry({ count: 1, delay: (error: unknown) => (hasCode(error, 401) ? of(0) : throwError(() => error)) }),
    );
  }

  function exchange<T>(
    session: Session,
    message: HttpRequest,
    receive: Receive<T>,
    request?: ApiRequest,
  ): Observable<T> {
    return new Observable((subscriber) => {
      const { server, hostname, agent, auth } = session;
      const fail = (cause: string): void => {
        if (subscriber.closed) return;
        // Whatever broke this connection has probably broken the idle ones too.
        credentials.closeIdleConnections();
        subscriber.error(unreachable(server.origin, cause));
      };
      const onError = (error: NodeJS.ErrnoException): void => fail(error.code ?? error.message);
      const deadline = setTimeout(fail, request?.timeoutMs ?? DEFAULT_TIMEOUT_MS, 'no answer in time');

      const outgoing = (server.protocol === 'http:' ? http : https).request({
        hostname,
        port: server.port,
        agent,
        auth,
        method: message.method,
        path: server.pathname.replace(/\/$/, '') + message.path,
        headers: { 'user-agent': userAgent, ...session.headers, ...message.headers },
      });
      let answered: IncomingMessage | undefined;
      outgoing.on('error', onError).on('response', (response) => {
        answered = response.on('error', onError);
        if (request?.onWarning && response.headers.warning)
          for (const warning of warningsIn(response.headers.warning, request)) request.onWarning(warning);
        const body =
          response.headers['content-encoding'] === 'gzip'
            ? response.pipe(createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES })).on('error', onError)
            : response;
        if ((response.statusCode ?? 0) >= 300) return receiveRefusal(response, body, subscriber, request);
        if (request?.verb === 'watch') clearTimeout(deadline);
        receive(body, subscriber, request);
      });
      // Node sets no content-length on a DELETE by itself.
      if (message.body !== undefined) outgoing.setHeader('content-length', Buffer.byteLength(message.body));
      outgoing.end(message.body);

      return () => {
        clearTimeout(deadline);
        if (!answered?.complete) outgoing.destroy();
      };
    });
  }

  return {
    request: (request) => call(() => toHttp(request), receiveJson, request),
    watch: (request) => call(() => toHttp(request), receiveEvents, request),
    read: (path) =>
      call(() => ({ method: 'GET', path, headers: { accept: 'application/json' } }), receiveJson),
    closeIdle: () => credentials.closeIdleConnections(),
    close: () => credentials.close(),
  };
}

function receiveJson<T>(response: Readable, subscriber: Subscriber<T>, request?: ApiRequest): void {
  if (request?.earlyMetadata)
    response.once('data', (start: string) => {
      const text = LIST_METADATA.exec(start)?.[1];
      const metadata = text && tryParse(text);
      if (metadata) subscriber.next({ metadata } as T);
    });
  onBody(response, (body) => {
    if (body === undefined) return subscriber.error(notJson());
    subscriber.next(body as T);
    subscriber.complete();
  });
}

function receiveRefusal(
  response: IncomingMessage,
  body: Readable,
  subscriber: Subscriber<never>,
  request?: ApiRequest,
): void {
  onBody(body, (status) =>
    subscriber.error(
      refusal(response.statusCode ?? 0, status ?? {}, request, response.headers['retry-after']),
    ),
  );
}

function receiveEvents(response: Readable, subscriber: Subscriber<WatchEvent>, request?: ApiRequest): void {
  let unfinished = '';
  response.setEncoding('utf8');
  response.on('end', () => subscriber.complete());
  response.on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const event = tryParse(line) as WatchEvent | { type: 'ERROR'; object: Status } | undefined;
      if (!event) subscriber.error(notJson());
      else if (event.type === 'ERROR')
        subscriber.error(refusal(event.object.code ?? 500, event.object, request));
      else subscriber.next(event);
    }
  });
  subscriber.next({ type: 'OPENED' });
}

function onBody(response: Readable, use: (body: object | undefined) => void): void {
  let text = '';
  response.setEncoding('utf8');
  response.on('data', (chunk: string) => (text += chunk)).on('end', () => use(tryParse(text)));
}

// The parser's own error would quote the text, which may be a Secret.
function tryParse(text: string): object | undefined {
  try {
    return parseJson(text) as object;
  } catch {
    return undefined;
  }
}

function notJson(): ApiError {
  return new ApiError(502, 'the API server sent something that is not JSON: check for a proxy in between');
}
