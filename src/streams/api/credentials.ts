import http, { type Agent, type OutgoingHttpHeaders } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { asError } from '../errors.ts';
import { sameData } from '../objects/json.ts';
import { ApiError } from './api-error.ts';
import type { KubeConfig } from './kubeconfig.ts';
import { proxyEnv } from './proxy.ts';

export interface Session {
  readonly server: URL;
  /** As a socket takes it: an IPv6 address has no brackets. */
  readonly hostname: RequestOptions['hostname'];
  readonly agent: Agent;
  readonly headers: OutgoingHttpHeaders;
  readonly auth: string | undefined;
}

const REFRESH_MS = 30_000;
/** Short, so that a connection which was dropped without notice is seldom reused. */
const IDLE_CONNECTION_MS = 20_000;

/** Follows a kubeconfig's tokens and certificates as they rotate, over one pool of connections. */
export class Credentials {
  readonly #load: () => KubeConfig;
  #config: KubeConfig | undefined;
  #session: Promise<Session> | undefined;
  #refreshAt = 0;
  #pool: { readonly agent: Agent; readonly identity: unknown } | undefined;

  constructor(load: () => KubeConfig) {
    this.#load = load;
  }

  session(): Promise<Session> {
    if (!this.#session || performance.now() > this.#refreshAt) {
      this.#refreshAt = performance.now() + REFRESH_MS;
      this.#session = this.#open().catch((error: unknown) => {
        this.forget();
        const [cause] = asError(error).message.trim().split('\n');
        throw new ApiError(0, `cannot get credentials (${cause}): check the kubeconfig's user`);
      });
    }
    return this.#session;
  }

  /**
   * Reads the kubeconfig again on the next request, which also drops the tokens that it cached. Many requests
   * that were refused in the same session cause one reload.
   */
  forget(session: Promise<Session> | undefined = this.#session): void {
    if (session === this.#session) this.#config = this.#session = undefined;
  }

  closeIdleConnections(): void {
    for (const sockets of Object.values(this.#pool?.agent.freeSockets ?? {})) {
      for (const socket of sockets ?? []) socket.destroy();
    }
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  async #open(): Promise<Session> {
    const config = (this.#config ??= this.#load());
    const cluster = config.getCurrentCluster();
    const server = new URL(cluster?.server ?? '');
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);

    const identity = [cluster, options.ca, options.cert, options.key];
    if (!this.#pool || !sameData(identity, this.#pool.identity)) {
      this.closeIdleConnections();
      this.#pool = { agent: poolFor(server, options, cluster?.proxyUrl), identity };
    }
    return {
      server,
      hostname: urlToHttpOptions(server).hostname,
      agent: this.#pool.agent,
      headers: { ...options.headers } as OutgoingHttpHeaders,
      auth: options.auth ?? undefined,
    };
  }
}

function poolFor(server: URL, options: RequestOptions, proxyUrl: string | undefined): Agent {
  const { ca, cert, key, rejectUnauthorized = true, servername } = options;
  // Go trusts any certificate that it is given as a CA, an intermediate too.
  const settings = {
    ca,
    cert,
    key,
    rejectUnauthorized,
    servername,
    allowPartialTrustChain: true,
    timeout: IDLE_CONNECTION_MS,
  };
  const proxies = proxyUrl ? { HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl } : proxyEnv();
  // Only the kubeconfig's own agent speaks SOCKS. It is kept across a rotation, so it is given the new certificates.
  const agent = proxyUrl?.startsWith('socks')
    ? (options.agent as https.Agent)
    : new (server.protocol === 'http:' ? http : https).Agent({ ...settings, proxyEnv: proxies });
  Object.assign((agent as https.Agent).options, settings);
  // It serves one server and one identity. Node would otherwise build a pool's name from the certificates, several
  // times for each request.
  return Object.assign(agent, { keepAlive: true, getName: () => 'pool' });
}
