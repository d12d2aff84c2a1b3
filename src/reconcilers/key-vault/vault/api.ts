import type { Observable } from 'rxjs';

/** Names are checked, and in lower case. */
export interface VaultObject {
  readonly vault: string;
  readonly collection: 'secrets' | 'certificates' | 'keys';
  readonly name: string;
  /** Absent: the latest. */
  readonly version?: string;
}

export function pathOf({ vault, collection, name, version }: VaultObject): string {
  return [vault, collection, name, version].filter(Boolean).join('/');
}

export function objectAt(path: string): VaultObject {
  const [vault = '', collection, name = '', version] = path.split('/');
  return { vault, collection: collection as VaultObject['collection'], name, version };
}

export interface Version {
  readonly id: string;
  /** A secret's text, or in base64 a certificate's DER or a key's RSA modulus. */
  readonly value: string;
}

/** When each enabled object was last updated, by name in lower case. The vault counts in whole seconds. */
export type Page = readonly (readonly [name: string, updatedMs: number])[];

/** One vault. It never retries, and fails only with a `VaultError`. */
export interface VaultApi {
  get(object: VaultObject): Observable<Version & { readonly updatedMs: number }>;
  list(collection: VaultObject['collection']): Observable<Page>;
}

/** Its message is the same each time for one cause, and holds nothing of a value. */
export class VaultError extends Error {
  /** `refused` is the vault's own answer. The others say nothing about the object. */
  readonly type: 'refused' | 'throttled' | 'unavailable';
  readonly retryAfterMs: number | undefined;

  constructor(type: VaultError['type'], message: string, retryAfterMs?: number) {
    super(message);
    this.type = type;
    this.retryAfterMs = retryAfterMs;
  }
}
