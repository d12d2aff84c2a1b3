import { HOST_AND_PORT, REQUEST_URI } from '../model/variables.ts';
import { headers } from './headers.ts';
import type { ResolvedTarget } from './resolved.ts';
import type { SiteParts } from './site-parts.ts';
import { directives, when } from './syntax.ts';
import { backendSettings, differing, moduleOf, pass, type Settings } from './transport.ts';

/** The only file that NGINX serves, and the folder that it is in. */
export const PAGES = 'pages';
export const BAD_GATEWAY_PAGE = { name: `${PAGES}/502.html`, content: '<h1>502 Bad Gateway</h1>\n' };

const TO_BAD_GATEWAY = 'error_page 502 //gateway;';
/**
 * NGINX answers 502 for a Service with no endpoints, as it does for an endpoint that fails, and this makes the first
 * a 503. A location for it on every host would double the time of a reload. So the page gets a path with no slash,
 * which no location takes, and the server's own `try_files` finds it only if there was an endpoint. Compiling the
 * expression to machine code for each host would cost as much again.
 */
export const BAD_GATEWAY = `${TO_BAD_GATEWAY} rewrite (*NO_JIT)^//gateway$ gateway; try_files $weir_gateway_page =503;`;

interface ErrorInputs {
  /** The route's own settings, so that an error has its response headers too. */
  readonly clientSide: string;
  /** Sets the route's label again, as a body that is too large is refused before the location sets it. */
  readonly label: string;
  readonly signIn: string | undefined;
  readonly inherited: Settings;
}

/** A location with one `error_page` inherits none, so each case here also says what becomes of a 502. */
export function errorPages(
  target: ResolvedTarget,
  { clientSide, label, signIn, inherited }: ErrorInputs,
  parts: SiteParts,
): string {
  const { errorStatuses: statuses = [], keepsErrorStatus, passesBackendErrors } = target.options;
  const errors = target.errors?.upstream && target.errors;

  const page = (code: string, ...steps: (string | false)[]): string => {
    if (!errors) return parts.named(directives(clientSide, `return ${code};`));
    const request = headers({
      Host: HOST_AND_PORT,
      'X-Code': code,
      'X-Format': '${http_accept}',
      'X-Original-URI': REQUEST_URI,
      'X-Namespace': '${weir_namespace}',
      'X-Ingress-Name': '${weir_ingress}',
      'X-Service-Name': '${weir_service}',
      'X-Service-Port': String(target.port ?? ''),
      'X-Request-ID': '${weir_request_id}',
      'X-Forwarded-For': '${remote_addr}',
      'X-Real-IP': '${remote_addr}',
    });
    const settings = differing(backendSettings(errors.options, { request, hidden: [] }), inherited);
    return parts.named(directives(label, clientSide, settings, ...steps, pass(errors, parts)));
  };

  const pages = [signIn && `error_page 401 = ${signIn};`];
  if (keepsErrorStatus) {
    if (errors && statuses.length > 0) pages.push(`error_page ${statuses.join(' ')} ${page('${status}')};`);
  } else {
    const toRoot = 'rewrite ^ / break;';
    for (const status of statuses)
      if (status !== 502) pages.push(`error_page ${status} = ${page(String(status), toRoot)};`);
    const failed = statuses.includes(502) ? `set $weir_code 502; ${toRoot}` : 'return 502;';
    if (errors)
      pages.push(
        `error_page 502 = ${page('${weir_code}', 'set $weir_code 503;', when('$weir_no_endpoint = 0', failed))};`,
      );
  }
  if (!pages.some(Boolean)) return '';
  const intercepts = statuses.length > 0 && !passesBackendErrors && (errors || !keepsErrorStatus);
  // Of two pages for one status, NGINX takes the first.
  return directives(
    intercepts && `${moduleOf(target.options)}_intercept_errors on;`,
    ...pages,
    TO_BAD_GATEWAY,
  );
}
