import { InputError, keyOf, type Ingress } from '../../../../streams/index.ts';
import { admit, type Admission } from '../../groups/index.ts';
import type { Globals } from '../model/globals.ts';
import { isRegex, literalStart } from './match.ts';
import {
  tlsSecretFor,
  type ParsedIngress,
  type RequestedPath,
  type Role,
  type Routing,
} from './parse-ingress.ts';

/** One Ingress on one of its hosts. */
export interface HostEntry extends Admission<Routing> {
  readonly parsed: ParsedIngress;
  readonly role: Role | undefined;
  /** The paths of a refused Ingress. Those that its last valid config lacks answer 503. */
  readonly blockedPaths: readonly RequestedPath[];
  /** It does not fit in its namespace's limits, so none of its paths may reach the configuration. */
  readonly isOverLimit?: boolean;
}

export interface HostHistory {
  /** The entries that NGINX is serving for this host. */
  readonly previous?: readonly HostEntry[];
  /** NGINX's error message for each fingerprint that it rejected. */
  readonly rejections?: ReadonlyMap<string, string>;
  /** By key: why an Ingress does not fit in its namespace's limits. */
  readonly overLimit?: ReadonlyMap<string, string>;
  readonly globals?: Globals;
}

export function hostEntriesOf(
  host: string,
  ingresses: readonly Ingress[],
  parse: (ingress: Ingress) => ParsedIngress,
  { previous = [], rejections, overLimit, globals }: HostHistory = {},
): HostEntry[] {
  const lastValid = new Map(previous.map(({ ingress, active }) => [ingress.metadata.uid, active]));
  return ingresses.map((ingress) => {
    const parsed = parse(ingress);
    const { routing, requestedPaths, guards, fingerprint, role } = parsed;
    const excess = overLimit?.get(keyOf(ingress));
    if (excess)
      return { ingress, error: new InputError(excess), parsed, role, blockedPaths: [], isOverLimit: true };
    const rejection = routing instanceof InputError ? undefined : rejections?.get(fingerprint);
    const refusal = rejection ? `NGINX rejected it: ${rejection}` : globals && forbiddenIn(parsed, globals);
    const config = refusal ? new InputError(refusal) : routing;
    const asked = tlsSecretFor(parsed, host) === undefined ? guards : [...guards, 'tls'];
    const { error, active } = admit(ingress, asked, config, lastValid.get(ingress.metadata.uid));
    const blockedPaths = ((error && role !== 'canary' && requestedPaths.get(host)) || []).map(
      ({ match, written }) => ({
        // NGINX may have rejected the regular expression itself, so it cannot be used to block the path.
        match: rejections?.has(fingerprint) && isRegex(match) ? literalStart(match.path) : match,
        written,
      }),
    );
    return { ingress, error, active, parsed, role: active?.config.role ?? role, blockedPaths };
  });
}

function forbiddenIn(
  { written }: ParsedIngress,
  { refusesSnippets, refusedWords = [] }: Globals,
): string | undefined {
  for (const [name, text] of written) {
    if (refusesSnippets && text && name.includes('snippet'))
      return `${name}: the ConfigMap has allow-snippet-annotations off`;
    const word = refusedWords.find((each) => text.includes(each));
    if (word) return `${name}: the ConfigMap's annotation-value-word-blocklist has ${JSON.stringify(word)}`;
  }
  return undefined;
}
