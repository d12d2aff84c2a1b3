import { posix } from 'node:path';
import { InputError } from '../../../../streams/index.ts';
import { checkExpression, hasTopLevelChoice } from '../model/expression.ts';
import { ACME_PATH } from '../model/globals.ts';
import type { IngressOptions } from '../model/options.ts';

/**
 * Which request paths a route takes. `elements` is the Prefix of Ingress v1, and its path has no trailing slash.
 * `string` is NGINX's own prefix. Paths are decoded and normalised, as NGINX does to a request's path before matching.
 */
export interface Match {
  readonly type: 'exact' | 'elements' | 'string' | 'regex' | 'regex-any-case';
  readonly path: string;
  /** An expression of ingress-nginx's, which gives way to a longer path of any type. */
  readonly ordersByLength?: boolean;
}

/** NGINX before 1.23.4 keeps a location's length in one byte, and a Prefix needs room for a slash. */
const MAX_PATH_BYTES = 254;

export const EVERYTHING: Match = { type: 'elements', path: '' };

export const idOf = ({ type, path }: Match): string => `${type} ${path}`;

export const isRegex = ({ type }: Match): boolean => type.startsWith('regex');

interface WrittenPath {
  readonly path: string;
  readonly pathType: string;
}

export type PathRules = Pick<IngressOptions, 'pathRegex' | 'ordersByLength'>;

export function matchFor({ path: written, pathType }: WrittenPath, rules: PathRules = {}): Match {
  const refuse = (why: string): never => {
    throw new InputError(`The path ${JSON.stringify(written.slice(0, 100))} ${why}`);
  };
  const path = written || '/';
  const { pathRegex: mode = 'none', ordersByLength } = rules;
  const isMeantAsRegex = ordersByLength && /[\\^$*+?()[{|]/.test(path);

  if (isMeantAsRegex || (pathType !== 'Exact' && mode.startsWith('case_'))) {
    const problem = checkExpression(path);
    if (problem) refuse(problem);
    return { type: mode === 'case_sensitive' ? 'regex' : 'regex-any-case', path, ordersByLength };
  }
  if (!succeeds(() => decodeURIComponent(path))) refuse('has a % that starts no UTF-8 escape');
  const plain = posix.normalize(decodeURIComponent(path));
  if (Buffer.byteLength(plain) > MAX_PATH_BYTES) refuse(`is longer than ${MAX_PATH_BYTES} bytes`);
  if (/\p{Cc}/u.test(plain)) refuse('contains a control character');
  if (pathType === 'Exact' || mode === 'exact') return { type: 'exact', path: plain };
  if (pathType === 'Prefix' || plain === '/') return { type: 'elements', path: plain.replace(/\/$/, '') };
  return { type: 'string', path: plain };
}

/** What to block for a path of a refused Ingress: the path itself or, if it is invalid, a prefix that covers it. */
export function blockingMatchFor(written: WrittenPath, rules: PathRules): Match {
  try {
    return matchFor(written, rules);
  } catch {
    return literalStart(written.path);
  }
}

/** The start of a path that means the same as a regular expression and as plain text. */
export function literalStart(path: string): Match {
  const start = /^\/[\w/~-]{0,200}(?![?*{])/.exec(path)?.[0] ?? '/';
  return matchFor({ path: start, pathType: 'ImplementationSpecific' });
}

function succeeds(work: () => unknown): boolean {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

/** What every path that it takes starts with. */
export function startOf(match: Match): string {
  if (!isRegex(match)) return match.path;
  return hasTopLevelChoice(match.path) ? '/' : literalStart(match.path).path;
}

export function isUnder(match: Match, prefix: string): boolean {
  const isWhole = !isRegex(match) || !hasTopLevelChoice(match.path);
  return isWhole && `${match.path}/`.startsWith(prefix.replace(/\/?$/, '/'));
}

/** A certificate authority must reach these over plain HTTP, before the host has a certificate. */
export const isAcmeChallenge = (match: Match): boolean => isUnder(match, ACME_PATH);

/** How the route of a `defaultBackend` is named where a path would be. */
export const DEFAULT_BACKEND = 'defaultBackend';
