import { posix } from 'node:path';
import { InputError } from '../../../../streams/index.ts';
import type { IngressAnnotations } from './annotations.ts';

/**
 * Which request paths a route takes. `elements` is the Prefix of Ingress v1, and its path has no trailing slash.
 * `string` is NGINX's own prefix. Paths are decoded and normalised, as NGINX does to a request's path before matching.
 */
export interface Match {
  readonly type: 'exact' | 'elements' | 'string' | 'regex' | 'regex-any-case';
  readonly path: string;
}

/** NGINX before 1.23.4 keeps a location's length in one byte, and a Prefix needs room for a slash. */
const MAX_PATH_BYTES = 254;
const MAX_REGEX_BYTES = 1000;

export const EVERYTHING: Match = { type: 'elements', path: '' };

export const idOf = ({ type, path }: Match): string => `${type} ${path}`;

export const isRegex = ({ type }: Match): boolean => type.startsWith('regex');

interface WrittenPath {
  readonly path: string;
  readonly pathType: string;
}

export function matchFor(
  { path: written, pathType }: WrittenPath,
  mode: IngressAnnotations['path-regex'],
): Match {
  const refuse = (why: string): never => {
    throw new InputError(`The path ${JSON.stringify(written.slice(0, 100))} ${why}`);
  };
  const check = (path: string, limit: number): string => {
    if (Buffer.byteLength(path) > limit) refuse(`is longer than ${limit} bytes`);
    if (/\p{Cc}/u.test(path)) refuse('contains a control character');
    return path;
  };
  const path = written || '/';

  if (pathType !== 'Exact' && mode && mode !== 'exact') {
    check(path, MAX_REGEX_BYTES);
    // A named group would define an NGINX variable for every host, and a verb could lift the match limit.
    if (/\(\?(?![:=!])|\(\*/.test(path))
      refuse('may only use the groups (...), (?:...), (?=...) and (?!...)');
    if (!succeeds(() => new RegExp(path))) refuse('is not a regular expression');
    return { type: mode === 'case_sensitive' ? 'regex' : 'regex-any-case', path };
  }
  if (!succeeds(() => decodeURIComponent(path))) refuse('has a % that starts no UTF-8 escape');
  const plain = check(posix.normalize(decodeURIComponent(path)), MAX_PATH_BYTES);
  if (pathType === 'Exact' || mode === 'exact') return { type: 'exact', path: plain };
  if (pathType === 'Prefix' || plain === '/') return { type: 'elements', path: plain.replace(/\/$/, '') };
  return { type: 'string', path: plain };
}

/** What to block for a path of a refused Ingress: the path itself or, if it is invalid, a prefix that covers it. */
export function blockingMatchFor(written: WrittenPath, mode: IngressAnnotations['path-regex']): Match {
  try {
    return matchFor(written, mode);
  } catch {
    return literalStart(written.path);
  }
}

/** The start of a path that means the same as a regular expression and as plain text. */
export function literalStart(path: string): Match {
  const start = /^\/[\w/~-]{0,200}(?![?*{])/.exec(path)?.[0] ?? '/';
  return matchFor({ path: start, pathType: 'ImplementationSpecific' }, undefined);
}

function succeeds(work: () => unknown): boolean {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

const ACME_PREFIX = '/.well-known/acme-challenge/';

/** A certificate authority must reach these over plain HTTP, before the host has a certificate. */
export const isAcmeChallenge = ({ path }: Match): boolean => `${path}/`.startsWith(ACME_PREFIX);
