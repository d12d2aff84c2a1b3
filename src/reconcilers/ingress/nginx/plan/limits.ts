import * as z from 'zod';
import { keyOf, type Ingress } from '../../../../streams/index.ts';
import { oldestFirst } from './age.ts';
import { isRegex } from './match.ts';
import { hostsOf, type ParsedIngress } from './parse-ingress.ts';

const limit = (byDefault: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(0).default(byDefault).describe(description);

export const limitsSchema = z.object({
  hosts: limit(5000, 'Hosts, counted once for each Ingress that names them.'),
  paths: limit(10_000, 'Paths.'),
  expressions: limit(2000, 'Paths that are regular expressions, and wildcard hosts.'),
  expressionBytes: limit(
    200_000,
    'The length of all expressions, each multiplied by its counted repeats of groups.',
  ),
});

export type Limits = z.output<typeof limitsSchema>;

const NAMES = limitsSchema.keyof().options;

export function costOf(ingress: Ingress, { requestedPaths }: ParsedIngress): Limits {
  const hosts = hostsOf(ingress);
  const matches = [...requestedPaths.values()].flat().map(({ match }) => match);
  const expressions = matches.filter(isRegex);
  return {
    hosts: hosts.length,
    paths: matches.length,
    expressions: expressions.length + hosts.filter((host) => host.startsWith('*.')).length,
    expressionBytes: expressions.reduce((sum, { path }) => sum + compiledLength(path), 0),
  };
}

/** An upper bound. PCRE compiles `(x){9}` to nine copies of the group. */
function compiledLength(expression: string): number {
  return expression
    .matchAll(/\)(?:\\[EQ])*\{([\d,\s]+)\}/g)
    .reduce(
      (length, [, counts = '']) => length * Math.max(1, ...counts.split(',').map((n) => parseInt(n) || 0)),
      expression.length,
    );
}

/** Of one namespace's Ingresses, those that do not fit after the older ones, each with the reason. */
export function overLimitIn(
  ingresses: readonly Ingress[],
  cost: (ingress: Ingress) => Limits,
  limits: Limits,
): Map<string, string> {
  const used: Limits = { hosts: 0, paths: 0, expressions: 0, expressionBytes: 0 };
  const refused = new Map<string, string>();
  for (const ingress of ingresses.toSorted(oldestFirst)) {
    const wanted = cost(ingress);
    const name = NAMES.find((each) => used[each] + wanted[each] > limits[each]);
    if (name)
      refused.set(
        keyOf(ingress),
        `It would take its namespace over namespaceLimits.${name}, which is ${limits[name]}`,
      );
    else for (const each of NAMES) used[each] += wanted[each];
  }
  return refused;
}
