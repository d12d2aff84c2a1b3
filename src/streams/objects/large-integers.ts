import { isBigIntObject } from 'node:util/types';

// TypeScript's library types do not have this yet.
declare const JSON: typeof globalThis.JSON & { rawJSON(text: string): unknown };

// 2^53 has sixteen digits. Spelled out, the pattern lets V8 skip ahead, which is nine times faster than `{16}`.
const LONG_NUMBER = new RegExp('\\d'.repeat(16));

const LARGE_INTEGER: object = Object.freeze(
  Object.create(BigInt.prototype, {
    toJSON: {
      value(this: bigint): unknown {
        return JSON.rawJSON(this.toString());
      },
    },
    [Symbol.toPrimitive]: {
      value(this: bigint, hint: string): string | number {
        return hint === 'string' ? this.toString() : Number(this.valueOf());
      },
    },
  }) as object,
);

/**
 * An integer that a number would round. It is a boxed BigInt, which `structuredClone` copies exactly, with methods
 * by which `JSON.stringify` writes all its digits and arithmetic sees the nearest number.
 */
export function largeInteger(value: bigint): object {
  return Object.setPrototypeOf(Object(value), LARGE_INTEGER) as object;
}

/** The value of a BigInt, boxed or not. */
export function exactInteger(value: unknown): bigint | undefined {
  if (typeof value === 'bigint') return value;
  return isBigIntObject(value) ? value.valueOf() : undefined;
}

/** `JSON.parse` that keeps every digit of integers beyond 2^53. */
export function parseJson(text: string): unknown {
  if (!LONG_NUMBER.test(text) || !/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, { source = '' }: { source?: string } = {}) =>
    typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? largeInteger(BigInt(source))
      : value,
  );
}

/** `JSON.stringify` that also writes BigInts, and large integers that `structuredClone` has copied. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A replacer is several times slower, so only a value that needs it pays.
    return JSON.stringify(value, (_, field: unknown) => {
      const integer = exactInteger(field);
      return integer === undefined ? field : JSON.rawJSON(integer.toString());
    });
  }
}
