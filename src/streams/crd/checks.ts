import type * as z from 'zod';
import type { OpenApiSchema, Site } from './open-api.ts';

type Check = z.core.$ZodChecks['_zod']['def'];

/** What Go's RE2 lacks: lookaround, backreferences, `\u` and `\c` escapes, `[^]`, named properties, long repeats. */
const NOT_IN_RE2 = /\(\?<?[=!]|\\[1-9kuc]|\[\^?\]|\\p\{\w{3,}|\{(\d*,)?\d{4,}/;

/** zod's own pattern bounds the length with a lookahead. */
const HOST_LABEL = '[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?';
const HOSTNAME = { pattern: `^${HOST_LABEL}(\\.${HOST_LABEL})*\\.?$`, maxLength: 253 };

/** Formats that zod checks with code, for which it has no pattern or a looser one. */
const CHECKED_BY_CODE = ['url', 'jwt', 'ipv6', 'cidrv6', 'base64', 'base64url'];

const NUMBER_FORMATS: Readonly<Record<string, OpenApiSchema>> = {
  safeint: { type: 'integer' },
  int32: { type: 'integer', format: 'int32', minimum: -(2 ** 31), maximum: 2 ** 31 - 1 },
  uint32: { type: 'integer', minimum: 0, maximum: 2 ** 32 - 1 },
};

/** `base`, with the keywords for a schema's checks. */
export function withChecks(
  base: OpenApiSchema,
  { _zod: { def } }: z.core.$ZodType,
  site: Site,
): OpenApiSchema {
  // A format such as `z.email()` is a schema and its own first check.
  const checks = [
    ...('check' in def ? [def] : []),
    ...(def.checks ?? []).map(({ _zod }) => _zod.def),
  ] as Check[];
  return checks.reduce((schema, check) => combined(schema, keywordsFor(check, schema, site)), base);
}

export function patternFor({ source, flags }: RegExp, site: Site): OpenApiSchema {
  const modes = flags.replace(/[^ims]/g, '');
  if (!NOT_IN_RE2.test(source.replaceAll('\\\\', ''))) return { pattern: (modes && `(?${modes})`) + source };
  site.defer('a pattern that RE2 cannot express');
  return {};
}

function keywordsFor(check: Check, { type }: OpenApiSchema, site: Site): OpenApiSchema {
  const [min, max] = type === 'array' ? ['minItems', 'maxItems'] : ['minLength', 'maxLength'];
  switch (check.check) {
    case 'min_length':
      return { [min]: check.minimum };
    case 'max_length':
      return { [max]: check.maximum };
    case 'length_equals':
      return { [min]: check.length, [max]: check.length };
    case 'greater_than':
      return { minimum: check.value, ...(!check.inclusive && { exclusiveMinimum: true }) };
    case 'less_than':
      return { maximum: check.value, ...(!check.inclusive && { exclusiveMaximum: true }) };
    case 'multiple_of':
      return { multipleOf: check.value };
    case 'number_format':
      return NUMBER_FORMATS[check.format] ?? {};
    case 'overwrite':
      return {};
    case 'string_format':
      if (check.format === 'hostname') return HOSTNAME;
      if (CHECKED_BY_CODE.includes(check.format) || !check.pattern) break;
      return {
        ...patternFor(check.pattern, site),
        ...(check.format === 'datetime' && !('local' in check && check.local) && { format: 'date-time' }),
      };
    default:
      if (['describe', 'meta'].includes(check.check)) return {};
  }
  site.defer(check.check === 'string_format' ? `the format ${check.format}` : '.refine()');
  return {};
}

/** A keyword holds one value, so a second bound or pattern goes under `allOf`. */
function combined(schema: OpenApiSchema, keywords: OpenApiSchema): OpenApiSchema {
  const { type = schema.type, ...rest } = keywords;
  const typed = type === undefined ? schema : { ...schema, type };
  const repeats = Object.keys(rest).some((keyword) => keyword in schema);
  return repeats ? { ...typed, allOf: [...(schema.allOf ?? []), rest] } : { ...typed, ...rest };
}
