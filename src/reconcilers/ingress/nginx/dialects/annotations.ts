import { Annotations, InputError, type Ingress } from '../../../../streams/index.ts';
import type { Options } from '../model/options.ts';
import { completed } from './complete.ts';
import { INGRESS_NGINX_SECTIONS } from './ingress-nginx.ts';
import { MINION_NAMESPACES, NGINX_ORG_SECTIONS } from './nginx-org.ts';
import { readPolicy, type Policies } from './policies.ts';
import { Patches, type Entry, type Patch, type Table } from './table.ts';
import { NO_EFFECT, REFUSED } from './unsupported.ts';
import * as value from './values.ts';

export const NGINX_ORG = 'nginx.org/';
export const INGRESS_NGINX = 'nginx.ingress.kubernetes.io/';
/** ingress-nginx's first prefix, which charts still set. The newer ones win over it. */
const OLD_PREFIX = 'ingress.kubernetes.io/';
const OWN = 'kube-weir.dev/minion-namespaces';

const ANY_NGINX_PREFIX =
  /^(nginx\.org|nginx\.com|(nginx\.)?ingress\.kubernetes\.io|appprotect(dos)?\.f5\.com|custom\.nginx\.org)\//;

const withPrefix = (prefix: string, sections: Readonly<Record<string, Table>>): [string, Entry][] =>
  Object.values(sections).flatMap((table) =>
    Object.entries(table).map(([name, each]): [string, Entry] => [prefix + name, each]),
  );

/** Every annotation that is implemented, by its full name. */
export const ANNOTATIONS: ReadonlyMap<string, Entry> = new Map([
  ...withPrefix(NGINX_ORG, NGINX_ORG_SECTIONS),
  ...withPrefix('nginx.com/', NGINX_ORG_SECTIONS).filter(([name]) =>
    name.endsWith('/sticky-cookie-services'),
  ),
  ...withPrefix(INGRESS_NGINX, INGRESS_NGINX_SECTIONS),
  ...withPrefix(OLD_PREFIX, INGRESS_NGINX_SECTIONS),
  [OWN, MINION_NAMESPACES],
]);

export function isRelevant(annotation: string): boolean {
  const name = annotation.toLowerCase();
  return ANY_NGINX_PREFIX.test(name) || name === OWN;
}

/** What an Ingress's annotations ask for, as far as they can be read. */
export interface ReadAnnotations {
  readonly options: Options;
  /** The annotations, by their full names in lower case. */
  readonly written: ReadonlyMap<string, string>;
  /** Why the Ingress is refused. */
  readonly errors: readonly string[];
  /** The names that could not be read. */
  readonly unread: readonly string[];
  /** Those of them that may decide who gets in, as `name=value`. */
  readonly unreadGuards: readonly string[];
  /** What is accepted and has no effect, or another than it has upstream. */
  readonly notes: readonly string[];
}

export function readAnnotations(ingress: Ingress, policies?: Policies): ReadAnnotations {
  const { values, repeated } = Annotations.of(ingress, '');
  const isOld = (name: string): number => Number(name.startsWith(OLD_PREFIX));
  const written = new Map(
    [...values].filter(([name]) => isRelevant(name)).sort(([a], [b]) => isOld(a) - isOld(b)),
  );
  const { namespace = 'default' } = ingress.metadata;
  const patches = new Patches();
  const [errors, unread, unreadGuards, notes]: [string[], string[], string[], string[]] = [[], [], [], []];

  function attempt(name: string, text: string, isGuard: boolean, read: () => Patch): void {
    try {
      const rival = patches.add(name, read());
      if (rival && (!isOld(name) || isGuard)) throw new InputError(`disagrees with ${rival}`);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      errors.push(`${name}: ${error.message}`);
      unread.push(name);
      if (isGuard) unreadGuards.push(`${name}=${text}`);
    }
  }

  for (const [name, text] of written) {
    const entry = ANNOTATIONS.get(name);
    const note = (message: string): void => void notes.push(`${name}: ${message}`);
    const ignored = !entry && NO_EFFECT.find(({ pattern }) => pattern.test(name));
    const isBlank = !text && (!entry?.isGuard || name.includes('snippet'));
    if (ignored) notes.push(`${name} has no effect: ${ignored.why}`);
    else if (repeated.has(name))
      // Only one of the two values is known here, and the other may ask for more protection.
      attempt(name, text, true, () => refuse('is set twice, in different letter case'));
    else if (!entry) attempt(name, text, true, () => unsupported(name, text));
    else if (!isBlank && !(entry.yieldsTo && written.get(name.replace(/[^/]*$/, entry.yieldsTo))))
      attempt(name, text, !!entry.isGuard, () => entry.read(text, { namespace, note }));
  }
  for (const key of patches.result.policies ?? [])
    attempt(`${NGINX_ORG}policies`, key, true, () => readPolicy(key, policies));

  let options: Options = patches.result;
  // A missing part may be the one that could not be read, which has its error already.
  const outcome = completed(options);
  if (errors.length === 0) errors.push(...outcome.errors);
  if (outcome.errors.length > 0) unreadGuards.push(...outcome.errors);
  options = outcome.options;
  return { options, written, errors, unread, unreadGuards, notes: [...notes, ...outcome.notes] };
}

function refuse(why: string): never {
  throw new InputError(why);
}

function unsupported(name: string, text: string): Patch {
  const known = REFUSED.find(({ pattern }) => pattern.test(name));
  const isOff = known && (!text || value.boolean.safeParse(text).data === false);
  return isOff ? {} : refuse(`is not supported, and not safe to ignore${known ? `: ${known.why}` : ''}`);
}
