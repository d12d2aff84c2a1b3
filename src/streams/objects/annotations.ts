import * as z from 'zod';
import { InputError } from '../errors.ts';
import type { KubeObject } from './object.ts';
import { parse } from './parse.ts';

/**
 * The annotations under one prefix, by their names without it. Names match in any letter case, values are trimmed,
 * and a bad value is an `InputError` that names its annotation.
 *
 * @example
 * ```ts
 * import { Annotations, textValue, type Ingress } from 'kube-weir';
 *
 * function replicasOf(ingress: Ingress): number {
 *   return Annotations.of(ingress, 'example.com/').get('replicas', textValue.integer(1, 10)) ?? 1;
 * }
 * ```
 */
export class Annotations {
  readonly prefix: string;
  /** Every name in lower case, with its value. One that is set twice has either of its values. */
  readonly values: ReadonlyMap<string, string>;
  /** The names that are set twice, in different letter case and to different values. */
  readonly repeated: ReadonlySet<string>;

  /** From names without the prefix. An entry whose value is undefined is left out. */
  constructor(
    prefix: string,
    entries: Iterable<readonly [string, string | undefined]>,
    repeated: Iterable<string> = [],
  ) {
    const [values, twice] = [new Map<string, string>(), new Set(repeated)];
    for (const [written, value] of entries) {
      if (value === undefined) continue;
      const name = written.toLowerCase();
      if (values.getOrInsert(name, value.trim()) !== value.trim()) twice.add(name);
    }
    this.prefix = prefix;
    this.values = values;
    this.repeated = twice;
  }

  /** Reads an object. `prefix` is in lower case, and ends with its slash. */
  static of({ metadata }: KubeObject, prefix: string): Annotations {
    const ours = Object.entries(metadata.annotations ?? {}).filter(([name]) =>
      name.toLowerCase().startsWith(prefix),
    );
    return new Annotations(
      prefix,
      ours.map(([name, value]) => [name.slice(prefix.length), value]),
    );
  }

  /** The parsed value, or undefined if it is absent or blank. */
  get<T>(name: string, schema: z.ZodType<T, string>): T | undefined {
    return this.values.get(name.toLowerCase()) || this.repeated.has(name.toLowerCase())
      ? this.getStrict(name, schema)
      : undefined;
  }

  /** As `get`, but a blank value is parsed too: for a guard, which must not be dropped in silence. */
  getStrict<T>(name: string, schema: z.ZodType<T, string>): T | undefined {
    if (this.repeated.has(name.toLowerCase()))
      throw this.invalid(name, 'is set twice, in different letter case');
    const text = this.values.get(name.toLowerCase());
    try {
      return text === undefined ? undefined : parse(schema, text);
    } catch (error) {
      throw error instanceof InputError ? this.invalid(name, error.message) : error;
    }
  }

  /** These, overridden by those of `other` that are not blank. */
  overriddenBy(other: Annotations): Annotations {
    const overrides = other.values.entries().filter(([, value]) => value !== '');
    return new Annotations(
      this.prefix,
      new Map([...this.values, ...overrides]),
      this.repeated.union(other.repeated),
    );
  }

  /** The error for an annotation that parses, and still cannot be used. */
  invalid(name: string, why: string): InputError {
    return new InputError(`${this.prefix}${name}: ${why}`);
  }
}
