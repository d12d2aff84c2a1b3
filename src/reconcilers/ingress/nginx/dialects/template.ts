import * as z from 'zod';
import type { Template } from '../model/options.ts';
import { ESCAPED_URI, HOST_AND_PORT, RAW_PATH, REQUEST_URI, SCHEME } from '../model/variables.ts';

const MAX_LENGTH = 4000;

/** None of these can hold a line break, or anything that is not the request's own. */
const PLAIN = new RegExp(
  `^(${[
    'host|request_uri|args|query_string|is_args|https|request_method|server_protocol|content_type|content_length',
    'remote_addr|remote_port|server_addr|proxy_add_x_forwarded_for|proxy_protocol_(addr|port)|request_id',
    'status|msec|time_iso8601|time_local|request_time|request_length|(body_)?bytes_sent',
    'upstream_(addr|status|response_time|response_length|connect_time|header_time|cache_status)',
    'ssl_(protocol|cipher|server_name|client_(verify|[si]_dn|serial|fingerprint|escaped_cert))',
    '(http|cookie|arg|upstream_http|sent_http)_\\w{1,64}',
  ].join('|')})$`,
);

/** ingress-nginx's own variables, and those of NGINX's that would be wrong or could be forged. */
const REPLACED: Readonly<Record<string, Template>> = {
  scheme: SCHEME,
  pass_access_scheme: SCHEME,
  http_host: HOST_AND_PORT,
  best_http_host: HOST_AND_PORT,
  server_name: '${host}',
  server_port: '${weir_port}',
  pass_port: '${weir_port}',
  pass_server_port: '${weir_port}',
  the_real_ip: '${remote_addr}',
  req_id: '${weir_request_id}',
  escaped_request_uri: REQUEST_URI,
  // NGINX's is decoded, so a client could put a line break in it.
  uri: RAW_PATH,
  document_uri: RAW_PATH,
  connection_upgrade: '${weir_any_connection}',
  namespace: '${weir_namespace}',
  resource_namespace: '${weir_namespace}',
  ingress_name: '${weir_ingress}',
  resource_name: '${weir_ingress}',
  service_name: '${weir_service}',
  service: '${weir_service}',
};

/** What a use of a template allows besides, or has in another form. */
const BY_USE = {
  text: {},
  body: {},
  /** After a regular expression, whose groups are `$1` to `$9`. */
  replacement: {},
  signIn: { escaped_request_uri: ESCAPED_URI },
  /** Only ever compared or hashed. */
  key: { uri: '${uri}', binary_remote_addr: '${binary_remote_addr}', remote_user: '${remote_user}' },
  fastcgi: { uri: '${uri}', document_uri: '${uri}', fastcgi_script_name: '${fastcgi_script_name}' },
  log: {
    request: '${request}',
    remote_user: '${remote_user}',
    proxy_upstream_name: '${weir_route}',
    proxy_alternative_upstream_name: '',
    proxy_host: '${proxy_host}',
  },
} satisfies Record<string, Record<string, Template>>;

/** Text with NGINX variables, of which only the known ones pass. */
export function template(use: keyof typeof BY_USE = 'text'): z.ZodType<Template, string> {
  const variables = new Map(Object.entries({ ...REPLACED, ...BY_USE[use] }));
  return z
    .string()
    .max(MAX_LENGTH, `must be at most ${MAX_LENGTH} characters`)
    .regex(use === 'body' ? /^[\P{Cc}\n\t]*$/u : /^\P{Cc}*$/u, 'must not contain a control character')
    .transform((text, context) =>
      text.replace(/\$(?:([1-9])|\{(\w+)\}|([a-z_]\w*))?/gi, (all, group?: string, ...names: string[]) => {
        const name = (names[0] ?? names[1])?.toLowerCase();
        if (group && use === 'replacement') return all;
        if (!group && !name) return '${weir_dollar}';
        const known = name && (variables.get(name) ?? (PLAIN.test(name) ? `\${${name}}` : undefined));
        // A `$` that stands for an unknown variable would stop NGINX, or read another tenant's.
        if (known === undefined)
          context.addIssue(`uses ${all.slice(0, 80)}, which is not a supported variable`);
        return known ?? '';
      }),
    );
}
