import * as z from 'zod';
import { keyOf, sameData, type Ingress } from '../../../../streams/index.ts';
import { MB } from '../model/defaults.ts';
import { compiledLength } from '../model/expression.ts';
import type { Options } from '../model/options.ts';
import { oldestFirst } from './age.ts';
import { isRegex } from './match.ts';
import type { ParsedIngress, Routing } from './parse-ingress.ts';

const limit = (byDefault: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(0).default(byDefault).describe(description);

export const limitsSchema = z.object({
  hosts: limit(5000, 'Hosts, counted once for each Ingress that names them.'),
  paths: limit(10_000, 'Paths, counted again for each alias of their host.'),
  expressions: limit(2000, 'Regular expressions and wildcard hosts.'),
  expressionBytes: limit(
    200_000,
    'The length of all expressions, each multiplied by its counted repeats of groups.',
  ),
  annotationBytes: limit(20_000_000, 'The length of what annotations ask for, counted again for each path.'),
  variables: limit(500, 'The different headers, cookies and arguments that annotations read.'),
  rateLimitMegabytes: limit(1000, 'The memory for the keys of rate limits.'),
});

export type Limits = z.output<typeof limitsSchema>;

const NAMES = limitsSchema.keyof().options;

/** What a ConfigMap of headers may hold, and so what each use of one counts as. */
export const HEADER_MAP = { bytes: 16_384, variables: 10 };
export const NAMED_VARIABLE = /\$\{(?:http|cookie|arg|upstream_http|sent_http)_\w+/g;

/** The limits that count what is repeated for each alias. */
type Size = Pick<Limits, 'paths' | 'expressions' | 'expressionBytes' | 'annotationBytes'>;
const NOTHING: Size = { paths: 0, expressions: 0, expressionBytes: 0, annotationBytes: 0 };

const plus = (a: Size, b: Size, times = 1): Size => ({
  paths: a.paths + b.paths * times,
  expressions: a.expressions + b.expressions * times,
  expressionBytes: a.expressionBytes + b.expressionBytes * times,
  annotationBytes: a.annotationBytes + b.annotationBytes * times,
});

const larger = (a: Size, b: Size): Size => ({
  paths: Math.max(a.paths, b.paths),
  expressions: Math.max(a.expressions, b.expressions),
  expressionBytes: Math.max(a.expressionBytes, b.expressionBytes),
  annotationBytes: Math.max(a.annotationBytes, b.annotationBytes),
});

/** What one namespace has on one host. */
interface HostLoad {
  readonly own: Size;
  /** What is added to each path, by a server snippet or a master. */
  readonly shared: Size;
  readonly aliases: number;
}

const NO_LOAD: HostLoad = { own: NOTHING, shared: NOTHING, aliases: 0 };
const totalOf = ({ own, shared, aliases }: HostLoad): Size =>
  plus(NOTHING, plus(own, shared, own.paths), 1 + aliases);

export interface Cost {
  readonly hosts: ReadonlyMap<string, HostLoad>;
  readonly variables: readonly string[];
  readonly rateLimitMegabytes: number;
  /** Of all its hosts. Absent if it multiplies what other Ingresses cost, by an alias or by shared options. */
  readonly size?: Size;
}

function sizeAlone(hosts: Cost['hosts']): Size | undefined {
  const loads = [...hosts.values()];
  return loads.every(({ shared, aliases }) => aliases === 0 && sameData(shared, NOTHING))
    ? loads.reduce((sum, { own }) => plus(sum, own), NOTHING)
    : undefined;
}

/** What options add to each path that has them. */
function sizeOf(options: Options): Size {
  const lengths: number[] = [];
  const text = JSON.stringify(options, (field, value: unknown) => {
    if (field === 'source') lengths.push(compiledLength({ source: value as string }));
    return value;
  });
  return {
    paths: 0,
    annotationBytes: text.length - '{}'.length + headerMapsIn(options).length * HEADER_MAP.bytes,
    expressions: lengths.length,
    expressionBytes: lengths.reduce((sum, each) => sum + each, 0),
  };
}

const headerMapsIn = ({ headerSources = [], auth, fastcgi }: Options): string[] =>
  [...headerSources.map(({ configMap }) => configMap), auth?.headersFrom, fastcgi?.parametersFrom].filter(
    (key) => key !== undefined,
  );

export function costOf({ hosts, aliases, requestedPaths, options, role }: ParsedIngress): Cost {
  const {
    auth,
    canary,
    rateLimit,
    errorStatuses = [],
    keepsErrorStatus,
    host: snippet,
    clientCertificate,
  } = options;
  const perPath = sizeOf(options);
  const shared = role === 'master' ? perPath : sizeOf({ ...snippet, clientCertificate });
  const aliasesOf = Map.groupBy(aliases.values(), String);
  const loadOn = (host: string): HostLoad => {
    const matches = (requestedPaths.get(host) ?? []).map(({ match }) => match);
    const expressions = matches.filter(isRegex);
    const own = {
      // Each custom error is a location of its own.
      paths: matches.length + (keepsErrorStatus ? 0 : errorStatuses.length),
      expressions: expressions.length + Number(host.startsWith('*.')),
      expressionBytes: expressions.reduce((sum, { path }) => sum + compiledLength({ source: path }), 0),
      annotationBytes: 0,
    };
    return {
      own: plus(own, perPath, Math.max(1, matches.length)),
      shared,
      aliases: aliasesOf.get(host)?.length ?? 0,
    };
  };
  const zones = [rateLimit?.perSecond, rateLimit?.perMinute, rateLimit?.connections].filter(Boolean).length;
  const loads = new Map(hosts.map((host) => [host, loadOn(host)]));
  return {
    hosts: loads,
    size: sizeAlone(loads),
    variables: [
      ...(JSON.stringify(options).match(NAMED_VARIABLE) ?? []),
      ...(auth?.responseHeaders ?? []),
      ...[canary?.header, rateLimit?.exempt && `${rateLimit.key} ${rateLimit.exempt.join()}`].filter(
        (each) => each !== undefined,
      ),
      ...headerMapsIn({ ...options, headerSources: [] }).flatMap((key) =>
        Array.from({ length: HEADER_MAP.variables }, (_, index) => `${key} ${index}`),
      ),
    ],
    rateLimitMegabytes: zones * Math.ceil((rateLimit?.zoneBytes ?? MB) / MB),
  };
}

/** A refused Ingress that keeps its last good routes costs as much as the larger of its two versions. */
export function costWithLastGood(parsed: ParsedIngress, { paths, options, role }: Routing): Cost {
  const [asked, kept] = [costOf(parsed), costOf({ ...parsed, requestedPaths: paths, options, role })];
  const hosts = Array.from(asked.hosts, ([host, { own, shared, aliases }]): [string, HostLoad] => {
    const before = kept.hosts.get(host) ?? NO_LOAD;
    return [host, { own: larger(own, before.own), shared: larger(shared, before.shared), aliases }];
  });
  return {
    hosts: new Map(hosts),
    variables: [...asked.variables, ...kept.variables],
    rateLimitMegabytes: Math.max(asked.rateLimitMegabytes, kept.rateLimitMegabytes),
  };
}

/** Most namespaces are far from their limits, and a sum shows that without putting their Ingresses in order. */
function surelyFit(costs: readonly Cost[], limits: Limits): boolean {
  let [size, hosts, variables, rateLimitMegabytes] = [NOTHING, 0, 0, 0];
  for (const each of costs) {
    if (!each.size) return false;
    size = plus(size, each.size);
    hosts += each.hosts.size;
    variables += each.variables.length;
    rateLimitMegabytes += each.rateLimitMegabytes;
  }
  const sum: Limits = { ...size, hosts, variables, rateLimitMegabytes };
  return NAMES.every((name) => sum[name] <= limits[name]);
}

/** Of one namespace's Ingresses, those that do not fit after the older ones, each with the reason. */
export function overLimitIn(
  ingresses: readonly Ingress[],
  cost: (ingress: Ingress) => Cost,
  limits: Limits,
): Map<string, string> {
  if (surelyFit(ingresses.map(cost), limits)) return new Map();
  const used = Object.fromEntries(NAMES.map((name) => [name, 0])) as Limits;
  const variables = new Set<string>();
  const hosts = new Map<string, HostLoad>();
  const refused = new Map<string, string>();
  for (const ingress of ingresses.toSorted(oldestFirst)) {
    const each = cost(ingress);
    const fresh = new Set(each.variables).difference(variables);
    let added = NOTHING;
    // Aliases and shared options multiply what the older Ingresses of a host cost, and the one that brings them pays.
    const loads = Array.from(each.hosts, ([host, { own, shared, aliases }]): [string, HostLoad] => {
      const before = hosts.get(host) ?? NO_LOAD;
      const after = {
        own: plus(before.own, own),
        shared: plus(before.shared, shared),
        aliases: before.aliases + aliases,
      };
      added = plus(plus(added, totalOf(after)), totalOf(before), -1);
      return [host, after];
    });
    const wanted = {
      ...added,
      hosts: each.hosts.size,
      variables: fresh.size,
      rateLimitMegabytes: each.rateLimitMegabytes,
    };
    const name = NAMES.find((limit) => used[limit] + wanted[limit] > limits[limit]);
    if (name) {
      refused.set(
        keyOf(ingress),
        `It would take its namespace over namespaceLimits.${name}, which is ${limits[name]}`,
      );
      continue;
    }
    for (const limit of NAMES) used[limit] += wanted[limit];
    for (const variable of fresh) variables.add(variable);
    for (const [host, load] of loads) hosts.set(host, load);
  }
  return refused;
}
