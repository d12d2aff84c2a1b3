import * as z from 'zod';
import { InputError, textValue } from '../../../../streams/index.ts';
import type { IngressPath } from '../../groups/index.ts';
import { canonicalConditions, hostsOf, pathPatternsOf, type Patterns } from '../canonical.ts';
import type { Condition } from '../model.ts';
import { json, type AlbAnnotations } from './annotations.ts';
import { cidr } from './values.ts';

const MAX_VALUE_LENGTH = 128;
const texts = z.array(z.string().min(1)).min(1);
const patternFields = z.object({ values: texts.optional(), regexvalues: texts.optional() });
const patterns = patternFields.transform(({ values, regexvalues }): Patterns => ({
  Values: values,
  RegexValues: regexvalues,
}));

const FIELDS = {
  'host-header': 'HostHeaderConfig',
  'path-pattern': 'PathPatternConfig',
  'http-header': 'HttpHeaderConfig',
  'http-request-method': 'HttpRequestMethodConfig',
  'query-string': 'QueryStringConfig',
  'source-ip': 'SourceIpConfig',
} as const;

const conditionSchema = z
  .object({
    field: textValue.choice(Object.keys(FIELDS) as (keyof typeof FIELDS)[]),
    hostheaderconfig: patterns.optional(),
    pathpatternconfig: patterns.optional(),
    httpheaderconfig: patternFields.extend({ httpheadername: z.string().min(1) }).optional(),
    httprequestmethodconfig: z.object({ values: z.array(z.string().toUpperCase()) }).optional(),
    querystringconfig: z
      .object({ values: z.array(z.object({ key: z.string().optional(), value: z.string() })) })
      .optional(),
    sourceipconfig: z.object({ values: z.array(cidr) }).optional(),
  })
  .transform(({ field, httpheaderconfig: header, ...given }): Condition => {
    const configs = {
      HostHeaderConfig: given.hostheaderconfig,
      PathPatternConfig: given.pathpatternconfig,
      HttpHeaderConfig: {
        HttpHeaderName: header?.httpheadername,
        Values: header?.values,
        RegexValues: header?.regexvalues,
      },
      HttpRequestMethodConfig: { Values: given.httprequestmethodconfig?.values },
      QueryStringConfig: {
        Values: given.querystringconfig?.values.map(({ key, value }) => ({ Key: key, Value: value })),
      },
      SourceIpConfig: { Values: given.sourceipconfig?.values },
    };
    return { Field: field, [FIELDS[field]]: configs[FIELDS[field]] };
  })
  .refine((condition) => valuesIn(condition).length > 0, 'has no values for its field');
const conditionsSchema = json(z.array(conditionSchema).max(20));

/** The conditions of a path's rule: its host and path, and those of `conditions.<backend>`. */
export function conditionsOf(path: IngressPath, annotations: AlbAnnotations): Condition[] {
  const extra = annotations.get(`conditions.${path.backend.service?.name}`, conditionsSchema) ?? [];
  const isRegex = annotations.get('use-regex-path-match', textValue.boolean) ?? false;
  if (path.pathType !== 'ImplementationSpecific' && /[*?]/.test(path.path))
    throw new InputError(`a path of type ${path.pathType} cannot hold * or ?`);

  const conditions = assemble(
    either('host', [{ Values: path.host ? [path.host] : [] }, ...extra.map((each) => each.HostHeaderConfig)]),
    either('path', [patternsFor(path, isRegex), ...extra.map((each) => each.PathPatternConfig)]),
    extra.filter((each) => !each.HostHeaderConfig && !each.PathPatternConfig),
  );
  checkLimits(conditions);
  return conditions;
}

/** For the 503 rule of a path with bad conditions: valid ones that match at least the path's requests. */
export function fallbackConditionsOf(path: IngressPath): Condition[] {
  const { Values = [] } = patternsFor(path, false);
  const shortened = (value: string): string =>
    value.length > MAX_VALUE_LENGTH || /[*?]./.test(value)
      ? `${value.slice(0, MAX_VALUE_LENGTH - 1).split(/[*?]/)[0]}*`
      : value;
  const host = path.host.length > MAX_VALUE_LENGTH ? `*${path.host.slice(1 - MAX_VALUE_LENGTH)}` : path.host;
  return assemble(
    host ? { Values: [host] } : undefined,
    either('path', [{ Values: Values.map(shortened) }]),
    [],
  );
}

/** Whether a rule has this path's host and path among its values. Annotations only ever add to those. */
export function mayBeRuleOf(path: IngressPath, conditions: readonly Condition[]): boolean {
  const has = (found: Patterns | undefined, { Values = [], RegexValues = [] }: Patterns): boolean =>
    Values.every((value) => found?.Values?.includes(value) || (value === '/*' && !found)) &&
    RegexValues.every((value) => found?.RegexValues?.includes(value));
  return (
    has(hostsOf({ conditions }), { Values: path.host ? [path.host] : [] }) &&
    [false, true].some((isRegex) => has(pathPatternsOf({ conditions }), patternsFor(path, isRegex)))
  );
}

function assemble(host: Patterns | undefined, path: Patterns | undefined, others: Condition[]): Condition[] {
  const paths = path ?? (host || others.length > 0 ? undefined : { Values: ['/*'] });
  return canonicalConditions([
    ...(host ? [{ Field: 'host-header', HostHeaderConfig: host }] : []),
    ...(paths ? [{ Field: 'path-pattern', PathPatternConfig: paths }] : []),
    ...others,
  ]);
}

function patternsFor({ path, pathType }: IngressPath, isRegex: boolean): Patterns {
  if (pathType === 'Prefix') {
    const base = path.replace(/\/$/, '');
    return { Values: base ? [base, `${base}/*`] : ['/*'] };
  }
  if (!path) return {};
  return isRegex && pathType === 'ImplementationSpecific'
    ? { RegexValues: [path.slice(1)] }
    : { Values: [path] };
}

function either(what: string, all: (Patterns | undefined)[]): Patterns | undefined {
  const Values = all.flatMap((each) => each?.Values ?? []);
  const RegexValues = all.flatMap((each) => each?.RegexValues ?? []);
  if (Values.length > 0 && RegexValues.length > 0)
    throw new InputError(`its ${what} conditions mix plain values and regular expressions`);
  return Values.length + RegexValues.length > 0 ? { Values, RegexValues } : undefined;
}

function valuesIn({ QueryStringConfig, ...condition }: Condition): string[] {
  if (QueryStringConfig)
    return QueryStringConfig.Values?.map(({ Key = '', Value = '' }) => Key + Value) ?? [];
  const config = condition[FIELDS[condition.Field as 'host-header']];
  return [...(config?.Values ?? []), ...(config?.RegexValues ?? [])];
}

function checkLimits(conditions: readonly Condition[]): void {
  const values = conditions.map(valuesIn);
  const plain = conditions.filter((each) => !each[FIELDS[each.Field as 'host-header']]?.RegexValues);
  const countOf = (field: string): number => conditions.filter(({ Field }) => Field === field).length;
  const limits: [string, number, number][] = [
    ['condition values in a rule', values.flat().length, 5],
    ['characters in a value', Math.max(...values.flat().map(({ length }) => length)), MAX_VALUE_LENGTH],
    ['wildcards in a rule', plain.flatMap(valuesIn).join('').replace(/[^*?]/g, '').length, 6],
    ['source-ip condition in a rule', countOf('source-ip'), 1],
    ['http-request-method condition in a rule', countOf('http-request-method'), 1],
  ];
  for (const [what, count, most] of limits)
    if (count > most) throw new InputError(`AWS allows ${most} ${what}, and this needs ${count}`);
}
