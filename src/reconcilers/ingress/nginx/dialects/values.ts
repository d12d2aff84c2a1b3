import { createSecureContext } from 'node:tls';
import * as z from 'zod';
import { durationSchema, objectNameSchema, textValue } from '../../../../streams/index.ts';
import { KB, MB } from '../model/defaults.ts';
import { checkExpression } from '../model/expression.ts';
import type { Expression, Replacement, Template, Url } from '../model/options.ts';
import { hasCaptures, HOST_AND_PORT, isAbsolute, REQUEST_URI, SCHEME } from '../model/variables.ts';
import { template } from './template.ts';

// Each value is parsed into a number, a choice, a template or text from a fixed alphabet, so none can carry NGINX syntax.

export type Value<T> = z.ZodType<T, string>;

const MAX_TIME_MS = 24 * 86_400_000;
export const MAX_BUFFERS_BYTES = 16 * MB;

export const word = textValue.string.toLowerCase();

/** In milliseconds. A bare number is seconds. A capital M is refused, because NGINX reads it as months. */
export const duration = z
  .string()
  .refine((text) => !/M(?!S)/.test(text), 'is ambiguous: write minutes as m')
  .transform((text) =>
    text
      .toLowerCase()
      .replace(/(?<!\d)\s|\s(?!\d)/g, '')
      .replace(/^\d+$/, '$&s')
      .replace(/^(\d+)d/, (_, days: string) => `${Number(days) * 24}h`),
  )
  .pipe(durationSchema)
  .transform(Math.ceil);

export const timeOrZero = duration.refine((ms) => ms <= MAX_TIME_MS, 'must be at most 24d');
export const time = duration.refine((ms) => ms > 0 && ms <= MAX_TIME_MS, 'must be above 0 and at most 24d');
/** Browsers keep no cookie for longer than 400 days. */
export const cookieAge = duration.transform((ms) => Math.min(ms, 400 * 86_400_000));
export const seconds = word.regex(/^\d{1,10}$/, 'must be a number of seconds').transform(Number);
export const count = textValue.integer(0, 1_000_000);
export const port = textValue.integer(1, 65_535);

/** In bytes. */
export const size = word
  .regex(/^\d{1,12} ?[kmg]?$/, 'must be a size such as 512k, 8m or 1g')
  .transform((text) => parseInt(text) * KB ** ('kmg'.indexOf(text.slice(-1)) + 1))
  .refine(Number.isSafeInteger, 'is too large');

/** Every request may take a buffer, so its size has a limit. */
export const bufferSize = size.refine((bytes) => bytes >= KB && bytes <= MB, 'must be from 1k to 1024k');
/** What does not fit goes to a file, so a smaller buffer than was asked for changes no result. */
export const bodyBufferSize = size.transform((bytes) => Math.min(Math.max(bytes, 64), MAX_BUFFERS_BYTES));

/** `8 16k`. */
export const buffers = word
  .transform((text) => /^(?<count>\d{1,4})\s+(?<size>.+)$/.exec(text)?.groups)
  .refine(Boolean, 'must be a number and a size, such as 8 16k')
  .pipe(z.object({ count: z.string().transform(Number), size: bufferSize }))
  .refine(({ count, size }) => count * size <= MAX_BUFFERS_BYTES, 'must be at most 16m in all');

/** NGINX's `on` and `off` too. */
export const boolean = word
  .transform((text) => ({ on: 'true', off: 'false' })[text] ?? text)
  .pipe(textValue.boolean);
export const negated = boolean.transform((isTrue) => !isTrue);

export const name = word.pipe(objectNameSchema);
export const hostName = word.refine(
  (text) => objectNameSchema.safeParse(text.replace(/^\*\./, '')).success,
  'must be a host name',
);

/** Items between commas or spaces. */
export function list<T>(item: Value<T>, max = 1000, separator = /[\s,]+/): Value<T[]> {
  return z
    .string()
    .transform((text) => [...new Set(text.split(separator).flatMap((each) => each.trim() || []))])
    .pipe(z.array(z.string()).max(max, `must have at most ${max} items`))
    .transform((items, context) =>
      items.map((text) => {
        const { data, error } = item.safeParse(text);
        if (error) context.addIssue(`${JSON.stringify(text.slice(0, 60))} ${error.issues[0]?.message}`);
        return data as T;
      }),
    );
}

const network = z.union([z.ipv4(), z.cidrv4(), z.ipv6(), z.cidrv6()]);
export const range = word.refine(
  (text) => network.safeParse(text).success,
  'must be an IP address or a CIDR range',
);
export const ranges = list(range, 10_000).refine(
  ({ length }) => length > 0,
  'must have an address or a range',
);

export const redirectStatus = textValue.choice(['301', '302', '303', '307', '308']).transform(Number);
export const errorStatus = textValue.integer(400, 599);

/** `404, 5xx`. NGINX keeps 499 and the few before it to itself. */
export const errorStatuses = list(
  word.regex(/^([3-5]\d\d|[45]xx)$/, 'must be a status from 300 to 599'),
  50,
).transform((items) =>
  [
    ...new Set(
      items.flatMap((item) =>
        item.endsWith('xx')
          ? Array.from({ length: 100 }, (_, rest) => parseInt(item) * 100 + rest)
          : Number(item),
      ),
    ),
  ].filter((status) => status < 494 || status > 499),
);

export const headerName = textValue.string.regex(/^[\w-]{1,100}$/, 'must be a header name');
/** A wrong value for one of these would let one message be read as two. */
export const settableHeader = headerName.refine(
  (text) => !/^(content-length|transfer-encoding|te|connection|upgrade|keep-alive)$/i.test(text),
  'frames the message, and cannot be set',
);
export const cookieName = textValue.string.regex(/^[\w.-]{1,100}$/, 'must be letters, digits, _, . and -');
export const cookieDomain = word.regex(/^\.?[a-z0-9][a-z0-9.-]{0,252}$/, 'must be a domain');
export const plainPath = textValue.string.regex(/^\/[\w.~/!&'()*+,=:@%-]{0,250}$/, 'must be a plain path');

/** NGINX expands variables in a realm, and takes `off` to mean no authentication. */
export const realm = textValue.string
  .max(200)
  .regex(/^[^\p{Cc}"$\\]*$/u, 'must not contain ", $, \\ or control characters')
  .refine((text) => text !== 'off', 'must not be "off"');

export const expression = z.string().transform((source, context): Expression => {
  const problem = checkExpression(source);
  if (problem) context.addIssue(problem);
  return { source };
});

/** Text, or an expression after `~` or `~*`. */
export function textOrExpression<T>(text: Value<T>): Value<T | Expression> {
  return z.string().transform((written, context) => {
    const [, mark, source = ''] = /^(~\*?)(.*)$/s.exec(written) ?? [];
    const { data, error } = mark
      ? expression.transform((each) => ({ ...each, ignoresCase: mark === '~*' })).safeParse(source)
      : text.safeParse(written);
    for (const { message } of error?.issues ?? []) context.addIssue(message);
    return data as T | Expression;
  });
}

/** `off`, or what to find and what to put in its place. */
export const replacement: Value<Replacement> = z
  .string()
  .transform((text) => (text.toLowerCase() === 'off' ? [] : text.split(/\s+(?=\S)/)))
  .refine(({ length }) => length === 0 || length === 2, 'must be off, or two words')
  // ingress-nginx pastes these, so people quote them.
  .transform((words) => words.map((each) => each.replace(/^"(.*)"$/, '$1')))
  .transform(([from, to]): Record<string, string | undefined> => ({ from, to }))
  .pipe(z.object({ from: textOrExpression(template()).optional(), to: template('replacement').optional() }));

/** A path, or a whole address. */
export const location = (use: 'text' | 'signIn' = 'text'): Value<Template> =>
  template(use).refine(
    (text) => (text.startsWith('/') || isAbsolute(text)) && !/\s/.test(text),
    'must start with /, http:// or https://, and have no spaces',
  );

export const rewriteTarget = template('replacement')
  .refine((text) => /^[/$]/.test(text) || isAbsolute(text), 'must start with /, http:// or https://')
  // Working these out runs another expression, which replaces the groups.
  .refine(
    (text) => !hasCaptures(text) || !/\$\{weir_(?!scheme|dollar|port)/.test(text),
    'uses a variable that cannot stand beside $1 to $9',
  );

export const ciphers = textValue.string
  .regex(/^[\w!+:@=.-]{1,2000}$/, 'must be an OpenSSL cipher list')
  .refine((text) => {
    try {
      return !!createSecureContext({ ciphers: text });
    } catch {
      return false;
    }
  }, 'names no cipher that OpenSSL has');

export const tlsProtocols = list(textValue.choice(['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'])).refine(
  ({ length }) => length > 0,
  'must name a protocol',
);

export const retryConditions = list(
  word.regex(
    /^(error|timeout|invalid_header|http_(500|502|503|504|403|404|429)|non_idempotent|off)$/,
    'must be a condition of proxy_next_upstream',
  ),
);

export const origins = list(
  word
    .transform((text) => text.replace(/\/$/, ''))
    .refine(
      (text) => /^(\*|null|[a-z][a-z0-9+.-]*:\/\/(\*\.)?[a-z0-9.-]{1,253}(:\d{1,5})?)$/.test(text),
      'must be * or an origin such as https://*.example.com:8443',
    ),
  100,
);
export const corsWords = list(textValue.string.regex(/^(\*|[\w-]{1,100})$/, 'must be a name or *'), 100);

const OWN_HOST = ['${host}', HOST_AND_PORT];

/** For a request of NGINX's own. Its host is known when planning, so no client can choose it. */
export const url: Value<Url> = template().transform((text, context) => {
  const refuse = (why: string): never => (context.addIssue(why), z.NEVER);
  const [, scheme = '', authority = '', path = '', query] =
    /^(https?|\$\{weir_scheme\}):\/\/(.+?)((?:\/|\$\{request_uri\})[^?]*)?(?:\?(.*))?$/is.exec(text) ?? [];
  if (!scheme || /[\s#]/.test(text)) return refuse('must be an address that starts with http:// or https://');
  if (/[/.](\.|%2e)(\/|$)|;|\\|%(2e|2f|5c|3b|[01].)|\/\/|%(?![\da-f]{2})/i.test(path))
    return refuse('must have a plain path');
  const rest = { isTls: scheme !== SCHEME && scheme.toLowerCase() === 'https', query };
  // `https://host/$request_uri` is a common way to write it, and means no second slash.
  const from = path.replace(`/${REQUEST_URI}`, () => REQUEST_URI) || '/';
  if (OWN_HOST.includes(authority)) return { ...rest, path: from };
  const [, host = '', number] = /^([^:]*?)\.?(?::(\d+))?$/.exec(authority.toLowerCase()) ?? [];
  if (!objectNameSchema.safeParse(host).success || (number && !port.safeParse(number).success))
    return refuse('must name its host in full, or as $host');
  return { ...rest, host, port: number ? Number(number) : undefined, path: from };
});
