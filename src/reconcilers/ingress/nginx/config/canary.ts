import { escapeRegex } from '../model/expression.ts';
import type { Affinity } from '../model/options.ts';
import { headerVariable } from '../model/variables.ts';
import type { ResolvedTarget } from './resolved.ts';
import type { SiteParts } from './site-parts.ts';
import { directives, nameFor, quote, regex, when } from './syntax.ts';
import { pass } from './transport.ts';

const DIGITS = 5;

/** An expression for that share of random hexadecimal numbers: those below a bound. */
function shareOf(share: number): string {
  if (share >= 1) return '^';
  const bound = Math.min(Math.ceil(share * 16 ** DIGITS), 16 ** DIGITS - 1)
    .toString(16)
    .padStart(DIGITS, '0');
  const below = [...bound].flatMap((digit, position) =>
    digit === '0' ? [] : `${bound.slice(0, position)}[${'0123456789abcdef'.slice(0, parseInt(digit, 16))}]`,
  );
  return `^(?:${below.join('|')})`;
}

const hasCookie = (name: string, value: string): string =>
  `$http_cookie ~ ${regex({ source: `(?:^|;)\\s*${escapeRegex(name)}=${value}\\s*(?:;|$)` })}`;

/** The affinity whose clients stay on the side that they first reached. */
export function keptAffinity({ canary }: ResolvedTarget): Affinity | undefined {
  return canary && !canary.rule.ignoresAffinity ? canary.options.affinity : undefined;
}

/** Of the `if` blocks that match, NGINX uses the last, so the weakest rule comes first. */
export function canaryRules(target: ResolvedTarget, parts: SiteParts): string {
  const { canary } = target;
  if (!canary?.upstream) return '';
  const { header, headerValue, headerPattern, cookie, weight = 0, totalWeight = 100 } = canary.rule;
  const affinity = keptAffinity(target);
  // NGINX's affinity cookie names an endpoint but not its side, so a second cookie does.
  const [name, id] = [`${affinity?.name}-canary`, nameFor(canary.service).slice(0, 8)];
  const attributes = directives(
    `Path=${affinity?.path};`,
    affinity?.domain && `Domain=${affinity.domain};`,
    affinity?.maxAge && `Max-Age=${Math.ceil(affinity.maxAge / 1000)};`,
    affinity?.sameSite && `SameSite=${affinity.sameSite};`,
    affinity?.isSecure && 'Secure;',
  );
  const toCanary = directives(
    affinity && `set $weir_canary_cookie ${quote(`${name}=${id}; ${attributes} HttpOnly`)};`,
    pass(canary, parts),
  );
  const toMain = directives(affinity && 'set $weir_canary_cookie "";', pass(target, parts));
  const sent = header && `$${headerVariable('http', header)}`;
  return directives(
    weight > 0 && when(`$request_id ~ ${quote(shareOf(weight / totalWeight))}`, toCanary),
    cookie &&
      directives(when(hasCookie(cookie, 'always'), toCanary), when(hasCookie(cookie, 'never'), toMain)),
    sent &&
      (headerValue
        ? when(`${sent} = ${quote(headerValue)}`, toCanary)
        : headerPattern
          ? when(`${sent} ~ ${regex(headerPattern)}`, toCanary)
          : directives(when(`${sent} = always`, toCanary), when(`${sent} = never`, toMain))),
    affinity &&
      target.options.affinity?.name &&
      when(hasCookie(target.options.affinity.name, '[^;]+'), toMain),
    affinity && when(hasCookie(name, id), toCanary),
  );
}
