import type { ProxyEnv } from 'node:http';

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

/**
 * `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` as the `proxyEnv` option of a Node agent, with the meaning that they
 * have to kubectl. Loopback is never proxied, a domain stands for its subdomains too, `NO_PROXY` takes IPv4 CIDR
 * ranges, and a proxy without a scheme speaks HTTP.
 */
export function proxyEnv(env: NodeJS.ProcessEnv = process.env): ProxyEnv {
  const variable = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const withScheme = (proxy: string): string => (!proxy || proxy.includes('://') ? proxy : `http://${proxy}`);
  return {
    HTTPS_PROXY: withScheme(variable('HTTPS_PROXY')),
    HTTP_PROXY: withScheme(variable('HTTP_PROXY')),
    NO_PROXY: [...LOOPBACK, ...variable('NO_PROXY').split(',')].flatMap(inNodeSyntax).join(),
  };
}

function inNodeSyntax(written: string): string[] {
  const entry = written.trim();
  const [, address, bits] = /^(\d+(?:\.\d+){3})\/(\d+)$/.exec(entry) ?? [];
  if (address) return [addressRange(address, Number(bits))];
  // To Node a leading dot includes the domain itself, and to Go it does not.
  if (entry.startsWith('.')) return [`*${entry}`];
  return entry ? [entry, `*.${entry}`] : [];
}

function addressRange(address: string, bits: number): string {
  const size = 2 ** (32 - bits);
  const number = address.split('.').reduce((sum, octet) => sum * 256 + Number(octet), 0);
  const first = number - (number % size);
  const dotted = (value: number): string => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');
  return `${dotted(first)}-${dotted(first + size - 1)}`;
}
