import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Secret } from '../objects/builtin-kinds.ts';

// The Secret holds the certificate in use and, around a rotation, the one before or after it. Every CA bundle holds
// them all, and a replica changes over only once the API servers have had time to see the new bundle.

export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Certificate extends KeyPair {
  readonly expiresAt: number;
}

/** Those in the Secret that are whole, unexpired and for this host, oldest first. */
export function certificatesIn(secret: Secret | undefined, host: string, nowMs: number): Certificate[] {
  const data = secret?.data ?? {};
  return Object.keys(data)
    .filter((name) => name.endsWith('.crt'))
    .flatMap((name) =>
      usable({ cert: atob(data[name] ?? ''), key: atob(data[name.replace(/crt$/, 'key')] ?? '') }, host),
    )
    .filter(({ expiresAt }) => expiresAt > nowMs)
    .sort((a, b) => a.expiresAt - b.expiresAt);
}

export function usable(pair: KeyPair, host: string): Certificate[] {
  try {
    const parsed = new X509Certificate(pair.cert);
    const fits =
      (isIP(host) ? parsed.checkIP(host) : parsed.checkHost(host)) &&
      parsed.checkPrivateKey(createPrivateKey(pair.key));
    return fits ? [{ ...pair, expiresAt: parsed.validToDate.getTime() }] : [];
  } catch {
    return [];
  }
}

export function secretData(certificates: readonly Certificate[]): Record<string, string> {
  return Object.fromEntries(
    certificates.flatMap(({ cert, key, expiresAt }) => [
      [`${expiresAt}.crt`, btoa(cert)],
      [`${expiresAt}.key`, btoa(key)],
    ]),
  );
}

export function bundleOf(certificates: readonly Certificate[]): string {
  return btoa(certificates.map(({ cert }) => cert).join(''));
}

/** When the next one is due: half-way through the life of the newest. */
export function renewalAt(certificates: readonly Certificate[], validityMs: number): number {
  return (certificates.at(-1)?.expiresAt ?? -Infinity) - validityMs / 2;
}

/** The newest that every bundle has held for `settleMs`, else the oldest. */
export function toServe(
  certificates: readonly Certificate[],
  trustedForMs: (certificate: Certificate) => number,
  settleMs: number,
): Certificate | undefined {
  return certificates.findLast((certificate) => trustedForMs(certificate) >= settleMs) ?? certificates[0];
}
