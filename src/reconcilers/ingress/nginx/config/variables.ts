import { MAX_SUBSET_SIZE } from '../model/defaults.ts';
import { escapeRegex } from '../model/expression.ts';
import type { Globals } from '../model/globals.ts';
import type { Expression } from '../model/options.ts';
import { textOrRegex } from './syntax.ts';
import { NO_ENDPOINT } from './upstreams.ts';

// Each variable costs every request some memory, so all hosts share these few, and none has its own.

/** The locations set these. NGINX rejects a variable that is never set, as one would be if no host used it. */
export const SET_BY_LOCATIONS = [
  'route',
  'hsts',
  'cors',
  'prefix',
  'canary_cookie',
  'auth_cookie',
  'is_rewritten',
].map((name) => `$weir_${name}`);

const SLASH = '(?:/|\\\\\\\\|%2f|%5c)';

const FIXED = [
  'geo $weir_dollar { default "$"; }',
  'map $request_uri $weir_path { default $request_uri; "~^([^?#]*)[?#]" $1; }',
  'map $request_uri $weir_unslashed_uri { default $request_uri; "~^([^?]+)/$" $1; }',
  'map $weir_scheme $weir_port { default 80; https 443; }',
  ...['namespace', 'ingress', 'service'].map(
    (name, position) => `map $weir_route $weir_${name} { "~^(?:[^/]*/){${position}}([^/]*)" $1; }`,
  ),
  // No request may upgrade to h2c or the like, as that tunnel would bypass authentication and routing.
  'map $http_upgrade $weir_upgrade { default ""; websocket websocket; }',
  'map $http_upgrade $weir_connection { default ""; websocket upgrade; }',
  'map $http_upgrade $weir_any_upgrade { default $http_upgrade; "~*h2|h3|http|tls" ""; }',
  'map $weir_any_upgrade $weir_any_connection { default upgrade; "" ""; }',
  'map $https$http_x_forwarded_proto $weir_hsts_if_secure { default ""; ~^on $weir_hsts; https $weir_hsts; }',
  // With no address to try, NGINX gives the upstream's name, which has no port.
  `map $upstream_addr $weir_no_endpoint { default 1; "~^(${NO_ENDPOINT[4]}|.${NO_ENDPOINT[6]}.):" 1; ~: 0; }`,
  'map $weir_no_endpoint $weir_gateway_page { 0 /502.html; 1 /none; }',
  // NGINX routes by the path without its dot segments, and the backend gets it with them.
  `map "$request_uri $uri" $weir_has_dot_segment { volatile; default 0; "~*^[^?]*${SLASH}(?:\\\\.|%2e){1,2}(?:${SLASH}|[;?# ]|%3b)" 1; "~ .*(?://|/\\\\.\\\\.?(?:/|$))" 1; }`,
  // A certificate that was checked for one host says nothing to another.
  'map "$https $ssl_server_name $host" $weir_is_misdirected { default 0; "~*^on (\\\\S+) \\\\1$" 0; "~^on " 1; }',
  'map "$request_method $weir_cors" $weir_is_preflight { default 0; "~^OPTIONS ." 1; }',
  'map $http_user_agent $weir_same_site_none { default none; "~Chrom(e|ium)/(5[1-9]|6[0-6])\\\\.|CPU (iPhone )?OS 12|Mac OS X 10_14.*Version/" ""; }',
];

/** A random number below `size`. */
function oneOf(size: number): string {
  const shares = Array.from({ length: size - 1 }, (_, index) => `${(100 / size).toFixed(2)}% ${index + 1};`);
  return `split_clients $request_id $weir_one_of_${size} { ${shares.join(' ')} * 0; }`;
}

function anyOf(source: string, name: string, patterns: readonly (string | Expression)[] = []): string {
  const asExpression = (each: string | Expression): Expression =>
    typeof each === 'string' ? { source: `^${escapeRegex(each)}$`, ignoresCase: true } : each;
  return `map ${source} ${name} { default 0; ${patterns.map((each) => `${textOrRegex(asExpression(each))} 1;`).join(' ')} }`;
}

export const inRanges = (name: string, ranges: readonly string[] = [], source = ''): string =>
  `geo ${source} ${name} { default 0; ${ranges.map((range) => `${range} 1;`).join(' ')} }`;

function schemeVariable({ dialect, proxyProtocol, usesForwardedHeaders, trustedProxies }: Globals): string[] {
  if (dialect === 'nginx.org' || !(proxyProtocol || usesForwardedHeaders))
    return ['map $https $weir_scheme { default http; on https; }'];
  return [
    inRanges('$weir_is_trusted', trustedProxies, '$realip_remote_addr'),
    `map $proxy_protocol_server_port $weir_own_scheme { default $scheme; 443 https; }`,
    `map $weir_is_trusted$http_x_forwarded_proto $weir_scheme { default $weir_own_scheme; ${usesForwardedHeaders ? '1http http; 1https https;' : ''} }`,
  ];
}

export function variablesFor(globals: Globals): string[] {
  return [
    ...schemeVariable(globals),
    ...FIXED,
    ...Array.from({ length: MAX_SUBSET_SIZE }, (_, index) => oneOf(index + 1)),
    `map $http_x_request_id $weir_request_id { default $http_x_request_id; ${globals.omitsRequestId ? '' : '"" $request_id;'} }`,
    inRanges('$weir_is_blocked_range', globals.blockedRanges),
    anyOf('$http_user_agent', '$weir_is_blocked_agent', globals.blockedAgents),
    anyOf('$http_referer', '$weir_is_blocked_referrer', globals.blockedReferrers),
    'map $weir_is_blocked_range$weir_is_blocked_agent$weir_is_blocked_referrer $weir_is_blocked { default 1; 000 0; }',
  ];
}
