import { InputError, isJsonObject, parse, sameData } from '../../../../streams/index.ts';
import type { GlobalSettings } from '../model/globals.ts';
import type { Groups, Options } from '../model/options.ts';
import { name as objectName, type Value } from './values.ts';

/** What one annotation or ConfigMap key sets. */
export type Patch = Options & GlobalSettings;

export interface Source {
  /** Of the Ingress. Absent for the ConfigMap, which is the operator's and may name any. */
  readonly namespace?: string;
  /** Takes what a reader has to say of a value that it accepts. */
  readonly note: (message: string) => void;
}

/** How one name of a dialect is read. */
export interface Entry {
  /** For the manual. */
  readonly summary: string;
  /** Throws an `InputError`. */
  readonly read: (text: string, source: Source) => Patch;
  /** It decides who gets in, so a value that cannot be read closes the route, and a blank one is refused. */
  readonly isGuard?: boolean;
  /** It is left out if this other name of its dialect is set. */
  readonly yieldsTo?: string;
}

export type Table = Readonly<Record<string, Entry>>;

type Reader<T> = Value<T> | ((text: string, source: Source) => T);
type GroupName = keyof Groups | 'canary';

const readWith = <T>(reader: Reader<T>, text: string, source: Source): T =>
  typeof reader === 'function' ? reader(text, source) : parse(reader, text);

export function entry<T>(
  reader: Reader<T>,
  patch: (value: T, source: Source) => Patch,
  summary: string,
): Entry {
  return { summary, read: (text, source) => patch(readWith(reader, text, source), source) };
}

export function sets<Field extends keyof Patch>(
  field: Field,
  reader: Reader<Patch[Field]>,
  summary: string,
): Entry {
  return entry(reader, (value) => ({ [field]: value }), summary);
}

export function setsIn<Group extends GroupName, Field extends keyof NonNullable<Patch[Group]>>(
  group: Group,
  field: Field,
  reader: Reader<NonNullable<Patch[Group]>[Field]>,
  summary: string,
): Entry {
  return entry(reader, (value) => ({ [group]: { [field]: value } }), summary);
}

export const guard = (each: Entry): Entry => ({ ...each, isGuard: true });

export const guards = (table: Table): Table =>
  Object.fromEntries(Object.entries(table).map(([name, each]) => [name, guard(each)]));

export const pick = <Name extends string>(table: Readonly<Record<Name, Entry>>, ...names: Name[]): Table =>
  Object.fromEntries(names.map((name) => [name, table[name]]));

/** `name` or `namespace/name`, as `namespace/name`. An Ingress may only name what is in its own namespace. */
export function reference(text: string, { namespace }: Source): string {
  const parts = text.split('/');
  const [name, written = namespace] = parts.map((part) => parse(objectName, part)).reverse();
  if (!written || parts.length > 2) throw new InputError('must be NAMESPACE/NAME');
  if (namespace && written !== namespace)
    throw new InputError(
      `names ${written}/${name}, and must name an object of its own namespace, ${namespace}`,
    );
  return `${written}/${name}`;
}

const GROUPS: ReadonlySet<string> = new Set([
  ...(['basicAuth', 'auth', 'clientCertificate', 'backendTls', 'cors', 'affinity', 'canary'] as const),
  ...(['rateLimit', 'mirror', 'response', 'redirectRewrite', 'fastcgi', 'host'] as const),
  ...(['mainTuning', 'eventsTuning', 'httpTuning'] as const),
] satisfies (keyof Patch)[]);

const LISTS: ReadonlySet<string> = new Set([
  ...(['requestHeaders', 'responseHeaders', 'hiddenHeaders', 'passedHeaders', 'headerSources'] as const),
  ...(['accessRules', 'rewrites', 'hostRewrites'] as const),
] satisfies (keyof Patch)[]);

type Fields = Record<string, unknown>;

/** Gathers the patches of one object. Lists add up, and any other field must get the same value from each. */
export class Patches {
  readonly #fields: Fields = {};
  readonly #setBy = new Map<string, string>();

  get result(): Patch {
    return this.#fields;
  }

  /** Returns the name of an earlier patch that disagrees, whose value stays. */
  add(name: string, patch: Patch): string | undefined {
    return this.#merge(this.#fields, patch as Fields, name, '');
  }

  #merge(into: Fields, patch: Fields, name: string, path: string): string | undefined {
    let rival: string | undefined;
    for (const [field, value] of Object.entries(patch)) {
      const [before, id] = [into[field], `${path}.${field}`];
      if (value === undefined) continue;
      if (GROUPS.has(field) && isJsonObject(value))
        rival = this.#merge((into[field] ??= {}) as Fields, value, name, id) ?? rival;
      else if (before === undefined) {
        into[field] = value;
        this.#setBy.set(id, name);
      } else if (LISTS.has(field)) into[field] = [...(before as unknown[]), ...(value as unknown[])];
      else if (!sameData(before, value)) rival = this.#setBy.get(id);
    }
    return rival;
  }
}
