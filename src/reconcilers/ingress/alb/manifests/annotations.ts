import * as z from 'zod';
import {
  Annotations,
  InputError,
  isJsonObject,
  textValue,
  type KubeObject,
} from '../../../../streams/index.ts';

export const PREFIX = 'alb.ingress.kubernetes.io/';

type Entry = readonly [name: string, value: string];
type Layer = Iterable<readonly [string, string | undefined]>;

/**
 * Upstream reads names only in lower case, so `Scheme` or `Group.Name` must have no effect here either. Iteration
 * still gives every name as written, so that such a one can be refused or reported. A blank value counts as absent.
 */
export class ExactAnnotations extends Annotations {
  readonly #written: ReadonlyMap<string, string>;

  /** Later layers win. */
  constructor(prefix: string, layers: readonly Layer[]) {
    const entries = layers.flatMap((layer) =>
      Array.from(layer, ([name, value = '']): Entry => [name, value.trim()]),
    );
    const written = new Map(entries.filter(([, value]) => value !== ''));
    const inLowerCase = written.entries().filter(([name]) => name === name.toLowerCase());
    super(prefix, inLowerCase);
    this.#written = written;
  }

  [Symbol.iterator](): Iterator<Entry> {
    return this.#written.entries();
  }
}

export class AlbAnnotations extends ExactAnnotations {
  constructor(...layers: Layer[]) {
    super(PREFIX, layers);
  }
}

export function annotationsOf(object: KubeObject): AlbAnnotations {
  return new AlbAnnotations(entriesUnder(PREFIX, object));
}

/** One whose prefix is in the wrong case keeps its whole name, so that it has no effect and can be reported. */
export function entriesUnder(prefix: string, { metadata }: KubeObject): Entry[] {
  return Object.entries(metadata.annotations ?? {})
    .filter(([name]) => hasPrefix(name, prefix))
    .map(([name, value]) => [name.startsWith(prefix) ? name.slice(prefix.length) : name, value]);
}

/** In any letter case. */
export function hasPrefix(name: string, prefix = PREFIX): boolean {
  return name.slice(0, prefix.length).toLowerCase() === prefix;
}

/** For a reader that can do without a value whose mistake is reported elsewhere. */
export function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

export const portNumber = textValue.integer(1, 65_535);
export const jsonPort = z.union([z.number().transform(String), z.string()]).pipe(portNumber);

/** JSON whose keys are read in any letter case, down to `depth`. The schema has them in lower case. */
export function json<T>(schema: z.ZodType<T>, depth = 8): z.ZodType<T, string> {
  return textValue.json(z.preprocess((value) => lowerKeys(value, depth), schema));
}

function lowerKeys(value: unknown, depth: number): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => lowerKeys(item, depth - 1));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key.toLowerCase(), lowerKeys(item, depth - 1)]));
}
