import { InputError, type Ingress } from '../../../../streams/index.ts';
import { admit, type Admission } from '../../groups/index.ts';
import { isRegex, literalStart } from './match.ts';
import type { ParsedIngress, RequestedPath, Role, Routing } from './parse-ingress.ts';

/** One Ingress on one of its hosts. */
export interface HostEntry extends Admission<Routing> {
  readonly parsed: ParsedIngress;
  readonly role: Role | undefined;
  /** The paths of a refused Ingress. Those that its last valid config lacks answer 503. */
  readonly blockedPaths: readonly RequestedPath[];
}

export interface HostHistory {
  /** The entries that NGINX is serving for this host. */
  readonly previous?: readonly HostEntry[];
  /** NGINX's error message for each fingerprint that it rejected. */
  readonly rejections?: ReadonlyMap<string, string>;
}

export function hostEntriesOf(
  host: string,
  ingresses: readonly Ingress[],
  parse: (ingress: Ingress) => ParsedIngress,
  { previous = [], rejections }: HostHistory = {},
): HostEntry[] {
  const lastValid = new Map(previous.map(({ ingress, active }) => [ingress.metadata.uid, active]));
  return ingresses.map((ingress) => {
    const parsed = parse(ingress);
    const { routing, requestedPaths, guards, tls, fingerprint } = parsed;
    const rejection = routing instanceof InputError ? undefined : rejections?.get(fingerprint);
    const config = rejection ? new InputError(`NGINX rejected it: ${rejection}`) : routing;
    const asked = tls.has(host) ? [...guards, 'tls'] : guards;
    const { error, active } = admit(ingress, asked, config, lastValid.get(ingress.metadata.uid));
    const blockedPaths = ((error && requestedPaths.get(host)) ?? []).map(({ match, written }) => ({
      // NGINX may have rejected the regular expression itself, so it cannot be used to block the path.
      match: rejection && isRegex(match) ? literalStart(match.path) : match,
      written,
    }));
    return { ingress, error, active, parsed, role: active?.config.role ?? parsed.role, blockedPaths };
  });
}
