import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import type { Observe } from '../activity.ts';
import { LiveReader } from '../control/live-reader.ts';
import type { CustomKind } from '../crd/custom-kind.ts';
import { asError, stackFrames } from '../errors.ts';
import { firstOccurrence } from '../log.ts';
import { parseJson, stringifyJson } from '../objects/large-integers.ts';
import type { UnknownObject } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import { admit, type ReviewRequest } from './admission.ts';
import type { KeyPair } from './certificates.ts';
import { convert } from './conversion.ts';
import { conversionPath, type Webhooks } from './registration.ts';
import { RECONCILER_OFF, type ReconcilerState } from './webhook.ts';

export interface WebhookServerOptions {
  readonly address: { readonly host: string | undefined; readonly port: number };
  readonly cluster: Cluster;
  readonly stateOf: (section: string) => ReconcilerState | undefined;
  readonly log: Logger;
  readonly observe: Observe;
}

export interface WebhookServer {
  readonly port: number;
  /** For new connections. Until it is first called, every handshake fails. */
  readonly use: (pair: KeyPair) => void;
  /** Lets requests in progress finish. */
  readonly close: () => Promise<void>;
}

interface Route {
  /** An object is at most 3 MB, and a review holds two. A conversion may hold a whole list. */
  readonly maxBytes: number;
  readonly answer: (request: never, signal: AbortSignal) => object | Promise<object>;
}

const ADMISSION_BYTES = 8 << 20;
const CONVERSION_BYTES = 256 << 20;
const CLOSE_MS = 10_000;

/** Serves admission and conversion reviews over TLS. */
export async function serveWebhooks(
  { admission, converted }: Webhooks,
  options: WebhookServerOptions,
): Promise<WebhookServer> {
  const { address, cluster, log, observe } = options;
  const isNew = firstOccurrence();
  const routes = new Map<string, Route>();
  for (const webhook of admission) {
    const answer = (request: ReviewRequest, signal: AbortSignal): Promise<object> =>
      admit(webhook, request, {
        signal,
        live: new LiveReader(cluster, signal),
        ...(options.stateOf(webhook.section) ?? RECONCILER_OFF),
      });
    routes.set(webhook.path, { maxBytes: ADMISSION_BYTES, answer });
  }
  for (const kind of converted)
    routes.set(conversionPath(kind), {
      maxBytes: CONVERSION_BYTES,
      answer: (request) => convertAll(kind, request),
    });

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = incoming.url?.split('?')[0] ?? '';
    const route = incoming.method === 'POST' ? routes.get(path) : undefined;
    if (!route) return void response.writeHead(404).end('not found\n');
    const startedAt = cluster.clock.elapsed();
    const abandoned = new AbortController();
    response.on('close', () => response.writableEnded || abandoned.abort());
    const review = await readReview(incoming, route.maxBytes).catch(() => undefined);
    if (!review) response.writeHead(400, { connection: 'close' }).end('not a review, or too large\n');
    else {
      try {
        const { apiVersion, kind, request } = review;
        const body = stringifyJson({
          apiVersion,
          kind,
          response: await route.answer(request as never, abandoned.signal),
        });
        response.setHeader('content-type', 'application/json').end(body);
      } catch (thrown) {
        const error = asError(thrown);
        if (isNew(path + error.message))
          log.error(
            { webhook: path, stack: stackFrames(error).join('\n') },
            'a webhook failed: %s',
            error.message,
          );
        response.writeHead(500).end("the webhook failed: see the operator's log\n");
      }
    }
    observe({
      type: 'webhook',
      path,
      code: response.statusCode,
      durationMs: cluster.clock.elapsed() - startedAt,
    });
  }

  // Longer than the API server keeps an idle connection, so that it never sends on one that we are closing.
  const server = createServer({ keepAliveTimeout: 120_000, noDelay: true }, (incoming, response) => {
    if (!server.listening) response.setHeader('connection', 'close');
    void handle(incoming, response);
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new Error(`${asError(error).message}: choose another with --webhook-address`);
  });
  return {
    port: (server.address() as AddressInfo).port,
    use: ({ cert, key }) => server.setSecureContext({ cert, key }),
    close: async () => {
      const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_MS);
      await once(server.close(), 'close');
      clearTimeout(deadline);
    },
  };
}

async function readReview(
  incoming: IncomingMessage,
  maxBytes: number,
): Promise<{ apiVersion: string; kind: string; request: object } | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > maxBytes) return undefined;
    chunks.push(chunk);
  }
  const review = parseJson(Buffer.concat(chunks).toString()) as {
    apiVersion: string;
    kind: string;
    request?: object;
  };
  return review.request && { ...review, request: review.request };
}

function convertAll(
  kind: CustomKind,
  { uid, desiredAPIVersion, objects }: { uid: string; desiredAPIVersion: string; objects: UnknownObject[] },
): object {
  return {
    uid,
    result: { status: 'Success' },
    convertedObjects: objects.map((object) => convert(kind, object, desiredAPIVersion)),
  };
}
