import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import * as z from 'zod';
import { asError } from '../errors.ts';

/** Where a server listens. */
export interface Address {
  /** Absent: every interface. */
  readonly host: string | undefined;
  readonly port: number;
}

/** `HOST:PORT`, `[IPv6]:PORT` or `:PORT`. */
export const addressSchema = z
  .string()
  .trim()
  .regex(/^(\[[0-9a-fA-F:.]+\]|[\w.-]*):\d{1,5}$/, 'must be HOST:PORT or :PORT')
  .transform((text): Address => {
    const colon = text.lastIndexOf(':');
    return {
      host: text.slice(0, colon).replace(/[[\]]/g, '') || undefined,
      port: Number(text.slice(colon + 1)),
    };
  })
  .refine(({ port }) => port < 65_536, 'has a port above 65535');

export type Route = (response: ServerResponse, request: IncomingMessage) => void | Promise<void>;

export interface Served {
  readonly url: string;
  readonly port: number;
  readonly close: () => void;
}

/** Serves GET on a few fixed paths. `flag` names the cure when the address cannot be had. */
export async function serve(
  { host, port }: Address,
  flag: string,
  routes: ReadonlyMap<string, Route>,
): Promise<Served> {
  const server = createServer((request, response) => {
    const route = routes.get(request.url?.split('?')[0] ?? '');
    if (!route) response.writeHead(404).end('not found\n');
    else if (request.method !== 'GET' && request.method !== 'HEAD')
      response.writeHead(405, { allow: 'GET, HEAD' }).end();
    else
      Promise.resolve()
        .then(() => route(response, request))
        .catch(() => response.destroy());
  });
  await once(server.listen({ host, port }), 'listening').catch((error: unknown) => {
    throw new Error(`${asError(error).message}: choose another with ${flag}`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    port: bound.port,
    close: () => server.close().closeAllConnections(),
  };
}
