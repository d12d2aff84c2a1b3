import { getCACertificates } from 'node:tls';
import {
  InputError,
  type ConfigMap,
  type OnDemand,
  type Reader,
  type Secret,
} from '../../../../streams/index.ts';
import type { Backends } from '../../groups/index.ts';
import type { Connection, ResolvedTarget, Trust } from '../config/resolved.ts';
import { fileOf } from '../config/syntax.ts';
import { backendIdOf, upstreamFor, type Upstream } from '../config/upstreams.ts';
import type { Globals } from '../model/globals.ts';
import { withHeaders } from '../model/layers.ts';
import type { Header, RouteOptions } from '../model/options.ts';
import { needsBackend, passesGuards, type Backend, type Target } from '../plan/targets.ts';
import { readEndpoints, type DnsResults, type RouteEndpoints } from './endpoints.ts';
import { headersIn } from './header-maps.ts';
import { clientCertificateIn, contentsOf, trustIn, usersIn, type SecretContents } from './secrets.ts';

export interface HostSources {
  readonly backends: Backends;
  readonly secrets: OnDemand<Secret>;
  readonly configMaps: OnDemand<ConfigMap>;
}

export interface TargetContext {
  readonly globals: Globals;
  readonly hasTls: boolean;
  readonly hasCrypt: boolean;
  readonly allowsExternalName: boolean;
  readonly last?: { readonly resolved: DnsResults; readonly upstreams: readonly Upstream[] };
}

type Warn = (error: InputError) => void;

/** Reads what the targets of one host name, each thing once. */
export class TargetReader {
  readonly #read: Reader;
  readonly #sources: HostSources;
  readonly #context: TargetContext;
  readonly #lastUpstreams: ReadonlyMap<string, Upstream>;
  readonly #known = new Map<string, Promise<unknown>>();
  /** The addresses of the names that were looked up. */
  readonly resolved = new Map<string, readonly string[]>();

  constructor(read: Reader, sources: HostSources, context: TargetContext) {
    this.#read = read;
    this.#sources = sources;
    this.#context = context;
    this.#lastUpstreams = new Map(context.last?.upstreams.map((each) => [each.backendId, each]));
  }

  /** Undefined if a part of it cannot be had, without which it must not be served. */
  async target(target: Target, warn: Warn): Promise<ResolvedTarget | undefined> {
    try {
      const options = await this.#withHeaderMaps(target.options);
      if (!passesGuards(target)) return { ...target, options };
      const { canary, errors, auth, mirror } = target;
      const { basicAuth, clientCertificate, fastcgi } = options;
      if (clientCertificate?.secret) await this.trust(clientCertificate.secret);
      const users = basicAuth?.secret
        ? await this.#fromSecret(`users ${basicAuth.format}`, basicAuth.secret, (key, secret) =>
            usersIn(key, secret, basicAuth.format, this.#context.hasCrypt),
          )
        : undefined;
      if (users?.error) warn(users.error);
      const asked = auth && (await this.#connected(auth, warn));
      if (asked && !asked.upstream) return undefined;
      return {
        ...(needsBackend(target)
          ? await this.#connected({ ...target, options }, warn)
          : { ...target, options }),
        users: users?.file,
        fastcgiParameters: fastcgi?.parametersFrom
          ? await this.#headers(fastcgi.parametersFrom, 'fastcgi')
          : undefined,
        canary: canary && (await this.#connected(canary, warn, target)),
        errors: errors && (await this.#connected(errors, warn)),
        auth: asked,
        mirror: mirror && (await this.#connected(mirror, warn)),
      };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      warn(new InputError(`Its paths answer 503, as ${error.message}`));
      return undefined;
    }
  }

  /** Throws an `InputError`. */
  trust(key: string): Promise<Trust> {
    return this.#fromSecret('trust', key, trustIn);
  }

  #once<T>(id: string, work: () => Promise<T>): Promise<T> {
    return this.#known.getOrInsertComputed(id, work) as Promise<T>;
  }

  #fromSecret<T>(
    use: string,
    key: string,
    extract: (key: string, secret: SecretContents | undefined) => T,
  ): Promise<T> {
    return this.#once(`${use} ${key}`, async () =>
      extract(key, await this.#read.get(this.#sources.secrets, key, contentsOf)),
    );
  }

  #headers(key: string, use: Parameters<typeof headersIn>[2]): Promise<Header[]> {
    return this.#once(`${use} ${key}`, async () =>
      headersIn(key, await this.#read.get(this.#sources.configMaps, key, ({ data = {} }) => data), use),
    );
  }

  async #withHeaderMaps(original: RouteOptions): Promise<RouteOptions> {
    let options = original;
    const { allowedResponseHeaders: allowed } = this.#context.globals;
    for (const { configMap, side, hasVariables } of original.headerSources) {
      const headers = await this.#headers(configMap, hasVariables ? 'text' : 'literal');
      const names = headers.map(({ name }) => name);
      const forbidden =
        !hasVariables && allowed && names.find((name) => !allowed.includes(name.toLowerCase()));
      if (forbidden)
        throw new InputError(
          `ConfigMap ${configMap} sets ${forbidden}, which global-allowed-response-headers does not list`,
        );
      options =
        side === 'request'
          ? { ...options, requestHeaders: withHeaders(headers, options.requestHeaders) }
          : {
              ...options,
              hiddenHeaders: [...options.hiddenHeaders, ...names],
              responseHeaders: withHeaders(
                withHeaders(options.responseHeaders, headers),
                original.responseHeaders,
              ),
            };
    }
    const { auth } = options;
    if (!auth?.headersFrom) return options;
    return {
      ...options,
      auth: {
        ...auth,
        requestHeaders: withHeaders(await this.#headers(auth.headersFrom, 'text'), auth.requestHeaders),
      },
    };
  }

  /** With no endpoints of its own, it gets those of `fallback`. */
  async #connected<B extends Backend>(wanted: B, warn: Warn, fallback?: Backend): Promise<B & Connection> {
    const { affinity, sslRedirect, forceSslRedirect, backendTls: tls, protocol } = wanted.options;
    const isSecure = forceSslRedirect || (sslRedirect && this.#context.hasTls);
    const backend = affinity
      ? { ...wanted, options: { ...wanted.options, affinity: { isSecure, ...affinity } } }
      : wanted;
    const id = backendIdOf(backend) + (fallback ? backendIdOf(fallback) : '');
    const { upstream, error } = await this.#once(id, async () => {
      const own = await this.#endpoints(backend);
      const other = fallback && (await this.#endpoints(fallback));
      const addresses = other
        ? {
            endpoints: own.endpoints.length > 0 ? own.endpoints : other.endpoints,
            expected: [...own.expected, ...other.expected],
            likely: own.likely,
          }
        : own;
      return { error: own.error, upstream: upstreamFor(id, backend, addresses, this.#lastUpstreams.get(id)) };
    });
    if (error) warn(error);
    if (!tls || ['http', 'grpc', 'fastcgi'].includes(protocol)) return { ...backend, upstream };
    const authorities = tls.caSecret ?? tls.secret;
    return {
      ...backend,
      upstream,
      clientCertificate: tls.secret
        ? await this.#fromSecret('client', tls.secret, clientCertificateIn)
        : undefined,
      trust: !tls.verifies
        ? undefined
        : authorities
          ? await this.trust(authorities)
          : await this.#publicTrust(),
    };
  }

  #publicTrust(): Promise<Trust> {
    return this.#once('public trust', () =>
      Promise.resolve({ authorities: fileOf(getCACertificates('default').join('\n'), 'crt') }),
    );
  }

  #endpoints(backend: Backend): Promise<RouteEndpoints> {
    const { allowsExternalName: isAllowed, last } = this.#context;
    return this.#once(
      `endpoints ${backend.service} ${backend.port} ${backend.options.usesClusterIp}`,
      async () => {
        const found = await readEndpoints(this.#read, this.#sources.backends, backend, {
          isAllowed,
          last: last?.resolved,
        });
        if (found.resolved) this.resolved.set(...found.resolved);
        return found;
      },
    );
  }
}
