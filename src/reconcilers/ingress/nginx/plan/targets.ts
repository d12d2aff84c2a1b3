import { keyFor } from '../../../../streams/index.ts';
import type { Guards } from '../../groups/index.ts';
import { escapeRegex } from '../model/expression.ts';
import type { Globals } from '../model/globals.ts';
import { accessGuardsOf } from '../model/guards.ts';
import type { Affinity, Canary, Header, Rewrite, RouteOptions, Url } from '../model/options.ts';
import { hasCaptures, isAbsolute, literal } from '../model/variables.ts';
import type { HostEntry } from './host-entries.ts';
import { isAcmeChallenge, isRegex, isUnder, type Match } from './match.ts';
import type { Path, Routing, ServicePort } from './parse-ingress.ts';

/** Where requests go, and how they travel. */
export interface Backend {
  /** `namespace/name`, or a host's name if `isExternal`. */
  readonly service: string;
  readonly isExternal?: boolean;
  /** Absent: the Service's first. */
  readonly port?: ServicePort['port'];
  readonly options: RouteOptions;
}

/** A request that NGINX makes beside the client's. */
export interface Subrequest extends Backend {
  readonly url: Url;
  /** Those of the route that the address leads to. */
  readonly rewrites: readonly Rewrite[];
  /** These win over any that the Ingress asks for. */
  readonly fixedHeaders: readonly Header[];
}

/** What a route does with a request. With `options.response`, it has no backend. */
export interface Target extends Backend {
  readonly guards: Guards;
  /** The last change to the path. */
  readonly rewrites: readonly Rewrite[];
  readonly canary?: Backend & { readonly rule: Canary };
  readonly errors?: Backend;
  readonly auth?: Subrequest;
  readonly mirror?: Subrequest;
}

export const serviceKeyOf = ({ ingress }: HostEntry, name: string): string =>
  keyFor({ namespace: ingress.metadata.namespace, name });

export function withOptions(target: Target, options: RouteOptions): Target {
  return { ...target, options, guards: accessGuardsOf(options) };
}

/** Answers by itself. */
export function answering(options: RouteOptions, response: RouteOptions['response']): Target {
  return {
    service: '',
    options: { ...options, response, mirror: undefined, auth: undefined },
    guards: [],
    rewrites: [],
  };
}

export interface TargetInputs {
  readonly entry: HostEntry;
  readonly routing: Routing;
  /** Of all layers. */
  readonly options: RouteOptions;
  readonly globals: Globals;
  /** The `defaultBackend` of the Ingress or of its master. */
  readonly errors?: Pick<Backend, 'service' | 'port'>;
}

export function targetOf(
  path: Path,
  { entry, routing, options: layers, globals, errors }: TargetInputs,
): Target {
  const { match, backend } = path;
  const { websocketServices, tlsServices, grpcServices, stickyServices } = routing.options;
  const isTls = ['https', 'grpcs'].includes(layers.protocol) || tlsServices?.includes(backend.service);
  const isGrpc =
    layers.protocol.startsWith('grpc') || (globals.http2 && grpcServices?.includes(backend.service));
  const affinity = stickyServices?.get(backend.service) ?? layers.affinity;
  const isPlain = isAcmeChallenge(match) || globals.plainPaths?.some((each) => isUnder(match, each));
  const options: RouteOptions = {
    ...layers,
    protocol: isGrpc ? (isTls ? 'grpcs' : 'grpc') : isTls ? 'https' : layers.protocol,
    upgrades: !websocketServices
      ? layers.upgrades
      : websocketServices.includes(backend.service)
        ? 'any'
        : 'none',
    affinity: affinity && withCookieDefaults(affinity, match),
    ...(isPlain && { sslRedirect: false, forceSslRedirect: false }),
    ...(globals.openPaths?.some((each) => isUnder(match, each)) && { auth: undefined, basicAuth: undefined }),
  };
  const errorBackend = options.errorService
    ? { service: options.errorService }
    : options.keepsErrorStatus && errors;
  return {
    service: serviceKeyOf(entry, backend.service),
    port: backend.port,
    options,
    guards: accessGuardsOf(options),
    rewrites: rewritesFor(path, routing),
    errors: errorBackend ? { ...errorBackend, options: globals.options } : undefined,
  };
}

export function withCookieDefaults(affinity: Affinity, match: Match): Affinity {
  const isPlain = !isRegex(match) && /^[\w./~-]+$/.test(match.path);
  return { name: 'INGRESSCOOKIE', path: isPlain ? match.path : '/', ...affinity };
}

function rewritesFor({ match, written, backend }: Path, { options }: Routing): Rewrite[] {
  const { rewriteTarget, ordersByLength, prefixRewrites } = options;
  const { type, path } = match;
  // ingress-nginx leaves the path alone then, and many charts rewrite `/` to `/`.
  if (rewriteTarget && !(ordersByLength && rewriteTarget === literal(written))) {
    const from = isRegex(match)
      ? { source: `^(?:${path})`, ignoresCase: type === 'regex-any-case' }
      : { source: '^' };
    const flag = isAbsolute(rewriteTarget) ? 'redirect' : hasCaptures(rewriteTarget) ? undefined : 'break';
    return [{ from, to: rewriteTarget, flag }];
  }

  const to = prefixRewrites?.get(backend.service);
  if (to === undefined) return [];
  const rest = (prefix: string): Rewrite['from'] => ({ source: `^${escapeRegex(prefix)}([\\s\\S]*)` });
  const whole: Rewrite = { from: { source: '^' }, to, flag: 'break' };
  const under = `${to.replace(/\/?$/, '/')}$1`;
  if (type === 'exact') return [whole];
  if (type === 'elements') return [{ from: rest(`${path}/`), to: under, flag: 'break' }, whole];
  return [{ from: rest(path), to: path.endsWith('/') ? under : `${to}$1` }];
}

/** Whether a request gets as far as the guards. A refusal, or an answer that has none, is sent at once. */
export const passesGuards = ({ options: { response }, guards }: Target): boolean =>
  !response || (guards.length > 0 && (response.status ?? 0) < 400);

export const needsBackend = ({ options }: Target): boolean => !options.response;
