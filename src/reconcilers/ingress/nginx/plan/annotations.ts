import * as z from 'zod';
import { Annotations, InputError, textValue, type Ingress } from '../../../../streams/index.ts';
import { namespacesOrAll } from '../../groups/index.ts';
import * as value from './values.ts';

const PREFIX = 'nginx.org/';
const MINION_NAMESPACES = 'kube-weir.dev/minion-namespaces';
const OLD_SSL_REDIRECT = 'ingress.kubernetes.io/ssl-redirect';

/** The annotations that have a ConfigMap key of the same name. */
export const optionsSchema = z.object({
  'proxy-connect-timeout': value.time,
  'proxy-read-timeout': value.time,
  'proxy-send-timeout': value.time,
  'client-max-body-size': value.size,
  'proxy-buffering': textValue.boolean,
  'proxy-buffer-size': value.bufferSize,
  'proxy-buffers': value.buffers,
  'lb-method': value.lbMethod,
  'ssl-redirect': textValue.boolean,
  'redirect-to-https': textValue.boolean,
  'http-redirect-code': textValue.choice(['301', '302', '307', '308']),
  hsts: textValue.boolean,
  'hsts-max-age': value.seconds,
  'hsts-include-subdomains': textValue.boolean,
});

export type RouteOptions = z.output<typeof optionsSchema>;

export const DEFAULT_OPTIONS: RouteOptions = {
  // Short, so that a request to a dead endpoint soon moves on. It allows for one lost SYN.
  'proxy-connect-timeout': 2000,
  'proxy-read-timeout': 60_000,
  'proxy-send-timeout': 60_000,
  'client-max-body-size': '1m',
  'proxy-buffering': true,
  'proxy-buffer-size': 4,
  'proxy-buffers': { count: 8, size: 4 },
  'lb-method': 'random two least_conn',
  'ssl-redirect': true,
  'redirect-to-https': false,
  'http-redirect-code': '301',
  hsts: false,
  'hsts-max-age': 2_592_000,
  'hsts-include-subdomains': false,
};

export const annotationsSchema = optionsSchema
  .extend({
    'mergeable-ingress-type': textValue.choice(['master', 'minion']),
    'websocket-services': value.list(z.array(value.name)),
    'ssl-services': value.list(z.array(value.name)),
    'grpc-services': value.list(z.array(value.name)),
    rewrites: value.rewrites,
    'path-regex': textValue.choice(['case_sensitive', 'case_insensitive', 'exact']),
    'basic-auth-secret': value.name,
    'basic-auth-realm': value.realm,
    [MINION_NAMESPACES]: value.list(namespacesOrAll),
  })
  .partial();

export type IngressAnnotations = z.output<typeof annotationsSchema>;

const ANY_NGINX_PREFIX =
  /^(nginx\.org|nginx\.com|(nginx\.)?ingress\.kubernetes\.io|appprotect(dos)?\.f5\.com|custom\.nginx\.org)\//;

/** These only affect performance. Any other unimplemented annotation may restrict access, so it is refused. */
const TUNING = new RegExp(
  `/(${[
    'proxy-(buffers|buffers-number|buffer-size|busy-buffers-size|max-temp-file-size|request-buffering|buffering)',
    'proxy-((connect|read|send)-timeout|next-upstream.*|http-version|pass-headers)',
    'client-body-buffer-size|upstream-zone-size|keepalive|max-fails|fail-timeout|slow-start|server-tokens',
    'use-cluster-ip|service-upstream|health-checks.*|load-balance|upstream-hash-by.*',
    'sticky-cookie-services|affinity.*|session-cookie-.*',
    'enable-(access-log|rewrite-log|opentracing|opentelemetry)|http2-push-preload',
  ].join('|')})$`,
);
/** Ignored when set to false. */
const SWITCH = /\/((force-)?ssl-redirect|ssl-passthrough|use-regex|canary|enable-.*|hsts-behind-proxy)$/;
/** Refused, but they protect nothing, so the last valid config may stay. */
const ROUTING_ONLY = /\/(rewrite-target|use-regex|app-root|canary.*|server-alias|default-backend)$/;

/** These count as guards even when absent, because removing one can ask for more protection. */
const GUARDS_BY_DEFAULT = ['ssl-redirect', 'redirect-to-https', 'hsts', MINION_NAMESPACES];
const GUARDS_WHEN_SET = ['basic-auth-secret', 'ssl-services', 'hsts-max-age', 'hsts-include-subdomains'];

export function isRelevant(annotation: string): boolean {
  const name = annotation.toLowerCase();
  return ANY_NGINX_PREFIX.test(name) || name === MINION_NAMESPACES;
}

/** An Ingress's NGINX annotations by how they are treated, under their full names. Values are not parsed yet. */
export interface ClassifiedAnnotations {
  readonly implemented: Annotations;
  readonly ignored: readonly string[];
  readonly unsupported: ReadonlyMap<string, string>;
}

const fullName = (name: string): string => (name.includes('/') ? name : PREFIX + name);
const shortName = (name: string): string => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : name);

export function classifyAnnotations(ingress: Ingress): ClassifiedAnnotations {
  const { values, repeated } = Annotations.of(ingress, '');
  const implemented = new Map<string, string>();
  const unsupported = new Map<string, string>();
  const ignored: string[] = [];
  for (const [name, text] of values) {
    if (!isRelevant(name) || (allowsEveryone(name, text) && !repeated.has(name))) continue;
    if (Object.hasOwn(annotationsSchema.shape, shortName(name))) implemented.set(name, text);
    else if (name === OLD_SSL_REDIRECT) implemented.getOrInsert(fullName('ssl-redirect'), text);
    else if (TUNING.test(name) || (isOff(name, text) && !repeated.has(name))) ignored.push(name);
    else unsupported.set(name, text);
  }
  const conflicts = repeated.values().filter((name) => implemented.has(name) || name === OLD_SSL_REDIRECT);
  return { implemented: new Annotations('', implemented, conflicts), ignored, unsupported };
}

/** cert-manager puts such a list on the Ingress that answers its challenge. */
function allowsEveryone(name: string, text: string): boolean {
  const ranges = text.split(',').map((range) => range.trim());
  return (
    /\/(white|allow)list-source-range$/.test(name) && ranges.includes('0.0.0.0/0') && ranges.includes('::/0')
  );
}

function isOff(name: string, text: string): boolean {
  if (name.endsWith('/backend-protocol')) return text.toUpperCase() === 'HTTP';
  return SWITCH.test(name) && textValue.boolean.safeParse(text).data === false;
}

export function parseAnnotations({ implemented, unsupported }: ClassifiedAnnotations): IngressAnnotations {
  if (unsupported.size > 0)
    throw new InputError(`Not supported, and not safe to ignore: ${[...unsupported.keys()].join(', ')}`);
  if (implemented.repeated.size > 0)
    throw new InputError(`Set twice, in different letter case: ${[...implemented.repeated].join(', ')}`);
  const entries = implemented.values.keys().map((name) => {
    const short = shortName(name) as keyof IngressAnnotations;
    return [short, implemented.getStrict<unknown>(name, annotationsSchema.shape[short].unwrap())];
  });
  return Object.fromEntries(entries) as IngressAnnotations;
}

/** Parses one annotation of an Ingress whose others may be invalid. */
export function tryAnnotation<Name extends keyof IngressAnnotations>(
  { implemented }: ClassifiedAnnotations,
  name: Name,
): z.ZodSafeParseResult<IngressAnnotations[Name]> {
  const schema = annotationsSchema.shape[name] as z.ZodType<IngressAnnotations[Name]>;
  return schema.safeParse(implemented.values.get(fullName(name)));
}

/** The guards that decide who gets in, as opposed to how the request travels. */
export function accessGuardsIn(classified: ClassifiedAnnotations): string[] {
  const transport = [...GUARDS_BY_DEFAULT, 'ssl-services', 'hsts-max-age', 'hsts-include-subdomains'];
  return guardsIn(classified).filter((guard) => !transport.some((name) => guard.startsWith(`${name}=`)));
}

export function guardsIn({
  implemented: { values, repeated },
  unsupported,
}: ClassifiedAnnotations): string[] {
  const guard = (name: string): string => `${name}=${values.get(fullName(name))?.toLowerCase() ?? ''}`;
  return [
    ...GUARDS_BY_DEFAULT.map(guard),
    ...GUARDS_WHEN_SET.filter((name) => values.has(fullName(name))).map(guard),
    ...[...unsupported].filter(([name]) => !ROUTING_ONLY.test(name)).map((entry) => entry.join('=')),
    // Only one of the two values is known here, and the other may ask for more protection.
    ...repeated,
  ];
}
