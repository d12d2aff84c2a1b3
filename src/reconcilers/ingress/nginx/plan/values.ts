import * as z from 'zod';
import { durationSchema, objectNameSchema, textValue } from '../../../../streams/index.ts';

// Each value is parsed into a number, a choice, or text from a fixed alphabet, so none can carry NGINX syntax.

const MAX_TIME_MS = 24 * 86_400_000;
const MAX_BUFFER_KB = 1024;
const MAX_BUFFERS_KB = 16_384;
const HASH_VARIABLE =
  /\$(?:request_uri|uri|args|host|scheme|remote_addr|binary_remote_addr|remote_user|(?:http|cookie|arg)_\w{1,64})/;
const LB_METHOD = new RegExp(
  `^(?:round_robin|least_conn|ip_hash|random(?: two(?: least_conn)?)?|hash (?:${HASH_VARIABLE.source}){1,8}(?: consistent)?)$`,
);

export const word = textValue.string.toLowerCase();

/** In milliseconds. A bare number is seconds. A capital M is refused, because NGINX reads it as months. */
export const time = z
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
  .transform(Math.ceil)
  .refine((ms) => ms > 0 && ms <= MAX_TIME_MS, 'must be above 0 and at most 24d');

export const size = word
  .regex(/^\d{1,9} ?[kmg]?$/, 'must be a size such as 512k, 8m or 1g')
  .transform((text) => text.replace(' ', ''));

/** In kilobytes. Every request may take a buffer, so its size has a limit. */
export const bufferSize = size
  .transform((text) => Math.ceil(parseInt(text) * 1024 ** 'kmg'.indexOf(text.slice(-1))))
  .refine(
    (kilobytes) => kilobytes >= 1 && kilobytes <= MAX_BUFFER_KB,
    `must be from 1k to ${MAX_BUFFER_KB}k`,
  );

/** `8 16k`. */
export const buffers = word
  .transform((text) => /^(?<count>\d{1,4})\s+(?<size>.+)$/.exec(text)?.groups)
  .refine(Boolean, 'must be a number and a size, such as 8 16k')
  .pipe(z.object({ count: z.string().transform(Number), size: bufferSize }))
  .refine(({ count, size }) => count * size <= MAX_BUFFERS_KB, `must be at most ${MAX_BUFFERS_KB}k in all`);

export const seconds = word.regex(/^\d{1,10}$/, 'must be a number of seconds').transform(Number);

export const lbMethod = word
  .transform((text) => text.split(/\s+/).join(' '))
  .refine(
    (text) => LB_METHOD.test(text),
    'must be round_robin, least_conn, ip_hash, random [two [least_conn]] or hash $VARIABLE [consistent]',
  );

export const name = word.pipe(objectNameSchema);

export const list = <T>(items: z.ZodType<T, string[]>): z.ZodType<T, string> =>
  word.pipe(textValue.list(items));

/** NGINX expands variables in a realm, and takes `off` to mean no authentication. */
export const realm = textValue.string
  .max(200)
  .regex(/^[^\p{Cc}"$\\]*$/u, 'must not contain ", $, \\ or control characters')
  .refine((text) => text !== 'off', 'must not be "off"');

const rewrite = z.object({
  servicename: name,
  rewrite: z.string().regex(/^\/[\w.~/!&'()*+,=:@-]{0,250}$/, 'must be a plain path'),
});

/** `serviceName=a rewrite=/x;serviceName=b rewrite=/`, as a map from Service to path. */
export const rewrites = z
  .string()
  .transform((text) =>
    text
      .split(';')
      .filter((entry) => entry.trim())
      .map(
        (entry) => /^serviceName=(?<servicename>\S+)\s+rewrite=(?<rewrite>\S+)$/i.exec(entry.trim())?.groups,
      ),
  )
  .refine((entries) => entries.every(Boolean), 'must look like "serviceName=tea rewrite=/;serviceName=..."')
  .pipe(z.array(rewrite))
  .transform((entries) => new Map(entries.map((entry) => [entry.servicename, entry.rewrite])));
