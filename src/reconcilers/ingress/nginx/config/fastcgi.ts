import { withHeaders } from '../model/layers.ts';
import { headers } from './headers.ts';
import type { ResolvedTarget } from './resolved.ts';
import { directives, quote } from './syntax.ts';

/** The meta-variables of RFC 3875, and those that PHP expects besides. */
const STANDARD = headers({
  GATEWAY_INTERFACE: 'CGI/1.1',
  SERVER_SOFTWARE: 'nginx',
  SERVER_NAME: '${host}',
  SERVER_ADDR: '${server_addr}',
  SERVER_PORT: '${weir_port}',
  SERVER_PROTOCOL: '${server_protocol}',
  REMOTE_ADDR: '${remote_addr}',
  REMOTE_PORT: '${remote_port}',
  REQUEST_METHOD: '${request_method}',
  REQUEST_SCHEME: '${weir_scheme}',
  REQUEST_URI: '${request_uri}',
  DOCUMENT_URI: '${document_uri}',
  SCRIPT_NAME: '${fastcgi_script_name}',
  QUERY_STRING: '${query_string}',
  CONTENT_TYPE: '${content_type}',
  CONTENT_LENGTH: '${content_length}',
  REDIRECT_STATUS: '200',
});

export function fastcgi({ options, fastcgiParameters }: ResolvedTarget): string {
  if (options.protocol !== 'fastcgi') return '';
  return directives(
    options.fastcgi?.index && `fastcgi_index ${quote(options.fastcgi.index)};`,
    'fastcgi_param HTTPS $https if_not_empty; fastcgi_param HTTP_PROXY "";',
    ...withHeaders(STANDARD, fastcgiParameters).map(
      ({ name, value }) => `fastcgi_param ${quote(name)} ${quote(value)};`,
    ),
  );
}
