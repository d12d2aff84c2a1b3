import * as z from 'zod';
import { InputError, keyFor, textValue, type ConfigMap, type ObjectName } from '../../../../streams/index.ts';
import { DEFAULT_OPTIONS, optionsSchema } from './annotations.ts';
import * as value from './values.ts';

const network = z.union([z.ipv4(), z.cidrv4(), z.ipv6(), z.cidrv6()]);

const globalsSchema = optionsSchema.extend({
  http2: textValue.boolean,
  'proxy-protocol': textValue.boolean,
  'real-ip-header': value.word.regex(/^[\w-]{1,100}$/, 'must be a header name or proxy_protocol'),
  'real-ip-recursive': textValue.boolean,
  'set-real-ip-from': value
    .list(z.array(z.string()))
    .refine(
      (entries) => entries.every((entry) => network.safeParse(entry).success),
      'must be IP addresses or CIDR ranges, with commas between',
    ),
});

/** What the ConfigMap decides. */
export type Globals = z.output<typeof globalsSchema>;

export const DEFAULT_GLOBALS: Globals = {
  ...DEFAULT_OPTIONS,
  http2: false,
  'proxy-protocol': false,
  'real-ip-header': 'x-real-ip',
  'real-ip-recursive': false,
  'set-real-ip-from': [],
};

/** The keys, of either NGINX controller, that restrict access or can contain directives that do. */
const SECURITY_KEY =
  /snippet|template|^ssl-|^hsts|^limit-|^block-|^global-|^app-protect|(white|black|allow|deny)list|modsecurity|owasp|oidc|max-conns|(hide|set|add)-headers|force-ssl|redirect|real-ip|proxy-protocol|body-size|^bind-address/;

export interface ParsedConfigMap {
  readonly globals: Globals;
  /** Keys that change nothing. */
  readonly ignored: readonly string[];
  readonly errors: readonly InputError[];
  /** A protection that the ConfigMap asks for may be missing from these globals, so NGINX must not start. */
  readonly isUnsafe: boolean;
}

/** A malformed value keeps its value from `last`, as do all of them if the ConfigMap is missing. */
export function parseConfigMap(
  name: ObjectName | undefined,
  configMap: ConfigMap | undefined,
  last: Globals = DEFAULT_GLOBALS,
): ParsedConfigMap {
  if (name && !configMap) {
    const errors = [new InputError(`ConfigMap ${keyFor(name)} does not exist`)];
    return { globals: last, ignored: [], errors, isUnsafe: true };
  }

  const globals: Record<string, unknown> = { ...DEFAULT_GLOBALS };
  const ignored: string[] = [];
  const errors: InputError[] = [];
  let isUnsafe = false;
  for (const [written, text] of Object.entries(configMap?.data ?? {})) {
    const key = written.toLowerCase();
    if (key === 'external-status-address' || !text.trim()) continue;
    if (Object.hasOwn(globalsSchema.shape, key)) {
      const { data, error } = globalsSchema.shape[key as keyof Globals].safeParse(text);
      globals[key] = data ?? last[key as keyof Globals];
      if (!error) continue;
      errors.push(new InputError(`ConfigMap key ${written}: ${error.issues[0]?.message}`));
    } else if (SECURITY_KEY.test(key)) {
      errors.push(new InputError(`ConfigMap key ${written} is not supported, and not safe to ignore`));
    } else ignored.push(written);
    isUnsafe ||= SECURITY_KEY.test(key);
  }
  return { globals: globals as Globals, ignored, errors, isUnsafe };
}
