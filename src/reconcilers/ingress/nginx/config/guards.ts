import { MB } from '../model/defaults.ts';
import { escapeRegex } from '../model/expression.ts';
import { accessRulesOf } from '../model/guards.ts';
import type { RouteOptions } from '../model/options.ts';
import { ANY_HOST } from '../model/host.ts';
import type { ResolvedTarget } from './resolved.ts';
import type { Listeners, SiteParts } from './site-parts.ts';
import { directives, nameFor, quote, regex, when } from './syntax.ts';
import { inRanges } from './variables.ts';

/** The ports of NGINX's own on which a route is served. */
export function portsOf(
  { httpPorts = [80], httpsPorts = [443] }: RouteOptions,
  listeners: Listeners,
): number[] {
  const among = (wanted: readonly number[], offered: readonly number[], usual: number): number[] =>
    offered.filter((port, position) => wanted.includes(position === 0 ? usual : port));
  return [...among(httpPorts, listeners.httpPorts, 80), ...among(httpsPorts, listeners.httpsPorts, 443)];
}

/** What a request must have before anything else is done with it: the right port, HTTPS, and a certificate. */
export function entryChecks(options: RouteOptions, { host, listeners, globals }: SiteParts): string {
  const { clientCertificate: certificate, sslRedirect, forceSslRedirect, redirectToHttps } = options;
  const ports = portsOf(options, listeners);
  const scheme = globals.dialect === 'ingress-nginx' ? '$weir_scheme' : '$scheme';
  const redirect = `return ${options.redirectStatus} https://$host${options.keepsTrailingSlash ? '$request_uri' : '$weir_unslashed_uri'};`;
  return directives(
    ports.length < listeners.httpPorts.length + listeners.httpsPorts.length &&
      when(`$server_port !~ "^(?:${ports.join('|')})$"`, 'return 404;'),
    (forceSslRedirect || (host.hasTls && sslRedirect)) && when(`${scheme} = http`, redirect),
    redirectToHttps && when('$http_x_forwarded_proto = http', redirect),
    certificate && host.host !== ANY_HOST && when('$weir_is_misdirected', 'return 421;'),
    // NGINX itself only checks over TLS.
    certificate &&
      (certificate.mode ?? 'on') === 'on' &&
      when('$ssl_client_verify != SUCCESS', 'return 403;'),
    certificate?.subject && when(`$ssl_client_s_dn !~ ${regex(certificate.subject)}`, 'return 403;'),
  );
}

export function addressAndPassword({ options, users }: ResolvedTarget, parts: SiteParts): string {
  return directives(
    options.satisfy === 'any' && 'satisfy any;',
    ...accessRulesOf(options).map(({ action, range }) => `${action} ${range};`),
    users &&
      `auth_basic ${quote(options.basicAuth?.realm || 'Restricted')}; auth_basic_user_file ${parts.file(users)};`,
  );
}

/** Each Ingress has zones of its own, so that no other's clients can push its keys out. */
export function rateLimits(options: RouteOptions, ingress: string, parts: SiteParts): string {
  if (!options.rateLimit) return '';
  const {
    perSecond,
    perMinute,
    connections,
    exempt,
    zoneBytes = MB,
    isSmoothed,
    neverDelays,
    delayAfter,
  } = options.rateLimit;
  const {
    burstMultiplier = 5,
    status = isSmoothed ? 429 : options.limitStatus,
    isDryRun,
    logLevel,
  } = options.rateLimit;
  let key = quote(options.rateLimit.key ?? '${binary_remote_addr}');
  if (exempt) {
    const name = `$weir_${nameFor(`${key} ${exempt.join()}`)}`;
    // NGINX does not count a request whose key is empty.
    parts.define(
      `${inRanges(`${name}_exempt`, exempt)} map ${name}_exempt ${name} { 0 ${key}; default ""; }`,
    );
    key = name;
  }
  // NGINX refuses to give a zone another key, so the key is part of its name.
  const zone = (directive: string, rate = ''): string => {
    const name = nameFor(`${ingress} ${key} ${directive} ${rate} ${zoneBytes}`);
    parts.define(`${directive} ${key} zone=${name}:${zoneBytes}${rate && ` rate=${rate}`};`);
    return name;
  };
  const limit = (count: number, unit: string): string => {
    const burst = options.rateLimit?.burst ?? (isSmoothed ? 0 : count * burstMultiplier);
    const pace = !isSmoothed || neverDelays ? 'nodelay' : delayAfter && `delay=${delayAfter}`;
    return `${directives('limit_req', `zone=${zone('limit_req_zone', `${count}r/${unit}`)}`, burst && `burst=${burst}`, pace)};`;
  };
  return directives(
    connections &&
      `limit_conn ${zone('limit_conn_zone')} ${connections}; limit_conn_status ${options.connectionLimitStatus};`,
    perMinute && limit(perMinute, 'm'),
    perSecond && limit(perSecond, 's'),
    `limit_req_status ${status};`,
    isDryRun && 'limit_req_dry_run on;',
    logLevel && `limit_req_log_level ${logLevel};`,
  );
}

/** Browsers send no credentials with a preflight request, so it is answered before any guard. */
export function cors({ cors }: RouteOptions): string {
  if (!cors) return '';
  const { origins = ['*'] } = cors;
  const source = `^(?:${origins.map((origin) => escapeRegex(origin).replace('\\*', '[a-z0-9-]+')).join('|')})$`;
  return directives(
    origins.includes('*')
      ? 'set $weir_cors *;'
      : when(`$http_origin ~ ${regex({ source, ignoresCase: true })}`, 'set $weir_cors $http_origin;'),
    when('$weir_is_preflight', 'return 204;'),
  );
}
