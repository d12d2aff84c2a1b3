import { InputError, keyFor, type ConfigMap, type ObjectName } from '../../../../streams/index.ts';
import type { Dialect } from '../model/defaults.ts';
import { DEFAULT_GLOBALS, type Globals } from '../model/globals.ts';
import { layered } from '../model/layers.ts';
import { completed } from './complete.ts';
import { CONFIG_MAP_KEYS } from './config-map-keys.ts';
import { Patches, type Patch } from './table.ts';
import * as value from './values.ts';

/** The keys, of either NGINX controller, that restrict access or can contain directives that do. */
const SECURITY_KEY =
  /snippet|template|^ssl-(?!session-cache)|^hsts|^limit-|^block-|^global-|^app-protect|(white|black|allow|deny)list|modsecurity|owasp|oidc|max-conns|(hide|set|add)-headers|force-ssl|redirect|real-ip|proxy-protocol$|body-size|^bind-address/;
/** Off, these ask for nothing. */
const SWITCH = /^(enable|use)-/;

/** Where a load balancer in front of NGINX has its addresses, unless the ConfigMap says. */
const PRIVATE_RANGES = [
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '100.64.0.0/10',
  '127.0.0.0/8',
  'fc00::/7',
  '::1',
];

export interface ParsedConfigMap {
  readonly globals: Globals;
  /** What each key gave, for when it next has a malformed value. */
  readonly patches: Readonly<Record<string, Patch>>;
  /** Keys that change nothing. */
  readonly ignored: readonly string[];
  readonly notes: readonly string[];
  readonly errors: readonly InputError[];
  /** A protection that the ConfigMap asks for may be missing from these globals, so NGINX must not start. */
  readonly isUnsafe: boolean;
}

/** A malformed value keeps its value from `last`, as do all of them if the ConfigMap is missing. */
export function parseConfigMap(
  dialect: Dialect,
  name: ObjectName | undefined,
  configMap: ConfigMap | undefined,
  last: ParsedConfigMap['patches'] = {},
): ParsedConfigMap {
  const keys = CONFIG_MAP_KEYS[dialect];
  const isMissing = name !== undefined && !configMap;
  const patches = new Map(isMissing ? Object.entries(last) : []);
  const [ignored, notes, errors]: [string[], string[], string[]] = [[], [], []];
  let isUnsafe = isMissing;
  if (isMissing) errors.push(`ConfigMap ${keyFor(name)} does not exist`);

  for (const [written, untrimmed] of Object.entries(configMap?.data ?? {})) {
    const [key, text] = [written.toLowerCase(), untrimmed.trim()];
    const entry = Object.hasOwn(keys, key) ? keys[key] : undefined;
    if (key === 'external-status-address' || !text) continue;
    if (
      !entry &&
      (!SECURITY_KEY.test(key) || (SWITCH.test(key) && value.boolean.safeParse(text).data === false))
    ) {
      ignored.push(written);
      continue;
    }
    try {
      if (!entry) throw new InputError('is not supported, and not safe to ignore');
      patches.set(
        key,
        entry.read(text, { note: (message) => notes.push(`ConfigMap key ${written}: ${message}`) }),
      );
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      errors.push(`ConfigMap key ${written}${entry ? ':' : ''} ${error.message}`);
      isUnsafe ||= !!entry?.isGuard || SECURITY_KEY.test(key);
      if (last[key]) patches.set(key, last[key]);
    }
  }

  const all = new Patches();
  for (const [key, patch] of patches) {
    const rival = all.add(key, patch);
    if (rival) errors.push(`ConfigMap key ${key} disagrees with ${rival}`);
  }
  const { options, errors: incomplete } = completed(all.result);
  errors.push(...incomplete.map((message) => `ConfigMap: ${message}`));
  if (options.usesForwardedHeaders && !options.trustedProxies && !options.proxyProtocol)
    notes.push('forwarded headers are only taken from private addresses, as proxy-real-ip-cidr is not set');
  return {
    globals: globalsFrom(dialect, options),
    patches: Object.fromEntries(patches),
    ignored,
    notes,
    errors: errors.map((message) => new InputError(message)),
    isUnsafe: isUnsafe || incomplete.length > 0,
  };
}

function globalsFrom(dialect: Dialect, patch: Patch): Globals {
  const defaults = DEFAULT_GLOBALS[dialect];
  const globals = { ...defaults, ...patch, options: layered(layered(defaults.options, patch.host), patch) };
  if (dialect === 'nginx.org') return globals;
  const {
    proxyProtocol,
    usesForwardedHeaders,
    usesRealIp,
    trustedProxies,
    realIpHeader = 'x-forwarded-for',
  } = patch;
  // A client cannot send the PROXY header through a load balancer, and can send any other.
  if (proxyProtocol)
    return {
      ...globals,
      realIpHeader: 'proxy_protocol',
      trustedProxies: trustedProxies ?? ['0.0.0.0/0', '::/0'],
    };
  const trusted = usesForwardedHeaders || usesRealIp ? (trustedProxies ?? PRIVATE_RANGES) : [];
  return { ...globals, realIpHeader, realIpRecursive: true, trustedProxies: trusted };
}
