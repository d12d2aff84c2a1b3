import type { Rewrite } from '../model/options.ts';
import { hasCaptures, RAW_PATH } from '../model/variables.ts';
import { directives, quote, regex, when } from './syntax.ts';

export function rewrite({ from, to, flag }: Rewrite): string {
  // NGINX escapes a rewritten path for the backend, so that one starts from the decoded path. It escapes no query
  // and no redirect.
  const isRedirect = flag === 'redirect' || flag === 'permanent';
  const target = isRedirect ? to : to.replace(/^[^?]*/, (path) => path.replaceAll(RAW_PATH, () => '${uri}'));
  return `${directives('rewrite', from.source === '^' ? '^' : regex(from), quote(target), flag)};`;
}

// Replacing /a with /b/ would turn /a../c into /b/../c, which a backend reads as /c.

/** A snippet's rewrites. One that stops leaves no place for a check after it, so this one comes before. */
export function snippetRewrites(all: readonly Rewrite[]): string {
  const isRisky = all.some(({ to, flag }) => flag === 'break' && hasCaptures(to));
  return directives(
    isRisky && when('$uri ~ "\\\\.\\\\.(?:[/\\\\\\\\;]|$)"', 'return 400;'),
    ...all.map(rewrite),
  );
}

/** The rewrites after which the request goes to this location's backend. */
export function finalRewrites(all: readonly Rewrite[]): string {
  const check = `${when('$uri ~ "(?:^|[/\\\\\\\\])\\\\.\\\\.?(?:[/\\\\\\\\;]|$)"', 'return 400;')} break;`;
  return directives(...all.map(rewrite), all.some(({ flag }) => !flag) && check);
}
