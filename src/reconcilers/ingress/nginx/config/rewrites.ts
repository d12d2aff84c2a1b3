import type { Rewrite } from '../model/options.ts';
import { hasCaptures } from '../model/variables.ts';
import { directives, quote, regex, when } from './syntax.ts';

export const rewrite = ({ from, to, flag }: Rewrite): string =>
  `${directives('rewrite', from.source === '^' ? '^' : regex(from), quote(to), flag)};`;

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
