import type { Template } from './options.ts';

/** The host that NGINX routed by, with the port that the client gave. The Host header itself may name another. */
export const HOST_AND_PORT = '${host}${is_request_port}${request_port}';
export const SCHEME = '${weir_scheme}';
export const REQUEST_URI = '${request_uri}';
/** The path as the client sent it. */
export const RAW_PATH = '${weir_path}';
/** Not one of NGINX's: a sign-in redirect is split here, and the escaped URI is put in between. */
export const ESCAPED_URI = '${escaped_request_uri}';

/** NGINX has no escape for `$`, so a variable holds one. */
export const literal = (text: string): Template => text.replaceAll('$', '${weir_dollar}');

export const headerVariable = (prefix: string, name: string): string =>
  `${prefix}_${name.toLowerCase().replaceAll('-', '_')}`;

export const hasCaptures = (template: Template): boolean => /\$\d/.test(template);

export const isAbsolute = (template: Template): boolean => /^(https?|\$\{weir_scheme\}):\/\//i.test(template);
