import { directives } from './syntax.ts';

interface HeaderOptions {
  readonly module: 'proxy' | 'grpc';
  /** Something in front of NGINX ends TLS, and says so in X-Forwarded-Proto. */
  readonly isBehindTls: boolean;
  readonly passesWebSockets: boolean;
}

/** The variables that headers use. Only WebSockets may upgrade: an h2c tunnel would bypass authentication and routing. */
export const HEADER_VARIABLES = [
  'map $http_upgrade $weir_upgrade { default ""; websocket websocket; }',
  'map $http_upgrade $weir_connection { default close; websocket upgrade; }',
  'map $scheme $weir_port { default 80; https 443; }',
  'map $https$http_x_forwarded_proto $weir_hsts_if_secure { default ""; ~^on $weir_hsts; https $weir_hsts; }',
];

/** A location that sets one header inherits none, so these always come together. */
export function forwardedHeaders({ module, isBehindTls, passesWebSockets }: HeaderOptions): string {
  const set = (name: string, value: string): string => `${module}_set_header ${name} ${value};`;
  return directives(
    set('Host', '$host'),
    set('X-Real-IP', '$remote_addr'),
    set('X-Forwarded-For', '$proxy_add_x_forwarded_for'),
    set('X-Forwarded-Host', '$host'),
    set('X-Forwarded-Port', isBehindTls ? '443' : '$weir_port'),
    set('X-Forwarded-Proto', isBehindTls ? 'https' : '$scheme'),
    module === 'proxy' &&
      passesWebSockets &&
      directives(set('Upgrade', '$weir_upgrade'), set('Connection', '$weir_connection')),
  );
}
