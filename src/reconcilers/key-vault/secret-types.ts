export const TLS = 'kubernetes.io/tls';

const REQUIRED_KEYS: ReadonlyMap<string, Readonly<Record<string, string>>> = new Map([
  [TLS, { 'tls.crt': '', 'tls.key': '' }],
  ['kubernetes.io/basic-auth', { username: '', password: '' }],
  ['kubernetes.io/dockerconfigjson', { '.dockerconfigjson': '{}' }],
  ['kubernetes.io/dockercfg', { '.dockercfg': '{}' }],
  ['kubernetes.io/ssh-auth', { 'ssh-privatekey': '\n' }],
] as [string, Record<string, string>][]);

/** The keys that the API server insists on, with the base64 value that each gets instead of being pruned. */
export function blanksFor(type: string): ReadonlyMap<string, string> {
  return new Map(Object.entries(REQUIRED_KEYS.get(type) ?? {}).map(([key, blank]) => [key, btoa(blank)]));
}
