import type { Observable } from 'rxjs';

export const OBJECT_TYPES = ['secrets', 'certificates', 'keys'] as const;
export type ObjectType = (typeof OBJECT_TYPES)[number];

/** An object in a vault. Its names have been validated, and are in lower case. */
export interface VaultObject {
  readonly vault: string;
  readonly type: ObjectType;
  readonly name: string;
  /** Absent: the latest. */
  readonly version?: string;
  /** Set if a resource asks for an interval of its own. The object is then polled apart from the vault's rounds. */
  readonly intervalMs?: number;
}

export function pathOf({ vault, type, name, version }: VaultObject): string {
  return [vault, type, name, version].filter(Boolean).join('/');
}

/** Resources share the reads of an object if they have the same key: its path, and any interval of their own. */
export function pollKeyOf(object: VaultObject): string {
  return object.intervalMs ? `${pathOf(object)}@${object.intervalMs}` : pathOf(object);
}

export function objectFromKey(key: string): VaultObject {
  const [path = '', interval] = key.split('@');
  const [vault = '', type, name = '', version] = path.split('/');
  return {
    vault,
    type: type as ObjectType,
    name,
    version,
    intervalMs: interval ? Number(interval) : undefined,
  };
}

export interface ObjectVersion {
  readonly id: string;
  /** A secret's text, or in base64 a certificate's DER or a key's RSA modulus. */
  readonly value: string;
}

/** When each enabled object was last updated, by name in lower case. The vault counts in whole seconds. */
export type ListPage = readonly (readonly [name: string, updatedMs: number])[];

/** One vault. It never retries, and fails only with a `VaultError`. */
export interface VaultApi {
  get(object: VaultObject): Observable<ObjectVersion & { readonly updatedMs: number }>;
  list(type: ObjectType): Observable<ListPage>;
}

/** Its message is the same each time for one cause, and holds nothing of a value. */
export class VaultError extends Error {
  /** Only `refused` is about the object: it is missing, disabled or forbidden. */
  readonly type: 'refused' | 'throttled' | 'unavailable';
  readonly retryAfterMs: number | undefined;

  constructor(type: VaultError['type'], message: string, retryAfterMs?: number) {
    super(message);
    this.type = type;
    this.retryAfterMs = retryAfterMs;
  }
}
