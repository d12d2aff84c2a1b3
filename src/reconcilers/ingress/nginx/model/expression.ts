import type { Expression } from './options.ts';

const MAX_BYTES = 1000;

/** Why a regular expression cannot be given to NGINX, if it cannot. */
export function checkExpression(source: string): string | undefined {
  if (Buffer.byteLength(source) > MAX_BYTES) return `is longer than ${MAX_BYTES} bytes`;
  if (/\p{Cc}/u.test(source)) return 'contains a control character';
  const plain = source.replaceAll('(?i)', '');
  // A named group would define an NGINX variable for every host, and a verb could lift the match limit.
  if (/\(\?(?![:=!])|\(\*/.test(plain) || source.includes('(*'))
    return 'may only use the groups (...), (?:...), (?=...), (?!...) and (?i)';
  try {
    new RegExp(plain);
    return undefined;
  } catch {
    return 'is not a regular expression';
  }
}

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** An upper bound. PCRE compiles `(x){9}` to nine copies of the group. */
export function compiledLength({ source }: Expression): number {
  return source
    .matchAll(/\)(?:\\[EQ])*\{([\d,\s]+)\}/g)
    .reduce(
      (length, [, counts = '']) => length * Math.max(1, ...counts.split(',').map((n) => parseInt(n) || 0)),
      source.length,
    );
}

export function hasTopLevelChoice(source: string): boolean {
  let depth = 0;
  for (const [token] of source.matchAll(/\\.|\[(?:\\.|[^\]\\])*\]|[()|]/g)) {
    if (token === '|' && depth === 0) return true;
    depth += Number(token === '(') - Number(token === ')');
  }
  return false;
}
