import type { Upgrades } from '../plan/targets.ts';
import { directives } from './syntax.ts';

interface HeaderOptions {
  readonly module: 'proxy' | 'grpc';
  /** Something in front of NGINX ends TLS, and says so in X-Forwarded-Proto. */
  readonly isBehindTls: boolean;
  readonly upgrades: Upgrades;
}

/** The variables that headers use. No request may upgrade to h2c or the like, as that tunnel would bypass authentication and routing. */
export const HEADER_VARIABLES = [
  'map $http_upgrade $weir_upgrade { default ""; websocket websocket; }',
  'map $http_upgrade $weir_connection { default ""; websocket upgrade; }',
  'map $http_upgrade $weir_any_upgrade { default $http_upgrade; "~*h2|h3|http|tls" ""; }',
  'map $weir_any_upgrade $weir_any_connection { default upgrade; "" ""; }',
  'map $scheme $weir_port { default 80; https 443; }',
  'map $https$http_x_forwarded_proto $weir_hsts_if_secure { default ""; ~^on $weir_hsts; https $weir_hsts; }',
];

const UPGRADE_HEADERS = {
  none: ['""', '""'],
  websocket: ['$weir_upgrade', '$weir_connection'],
  any: ['$weir_any_upgrade', '$weir_any_connection'],
} as const;

/** A location that sets one header inherits none, so these always come together. */
export function forwardedHeaders({ module, isBehindTls, upgrades }: HeaderOptions): string {
  const set = (name: string, value: string): string => `${module}_set_header ${name} ${value};`;
  const [upgrade, connection] = UPGRADE_HEADERS[upgrades];
  return directives(
    set('Host', '$host'),
    set('X-Real-IP', '$remote_addr'),
    set('X-Forwarded-For', '$proxy_add_x_forwarded_for'),
    set('X-Forwarded-Host', '$host'),
    set('X-Forwarded-Port', isBehindTls ? '443' : '$weir_port'),
    set('X-Forwarded-Proto', isBehindTls ? 'https' : '$scheme'),
    module === 'proxy' && directives(set('Upgrade', upgrade), set('Connection', connection)),
  );
}
