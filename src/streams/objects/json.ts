import { isDeepStrictEqual } from 'node:util';
import { exactInteger } from './large-integers.ts';

/** A JSON object whose fields are not known. */
export type JsonObject = Record<string, unknown>;

/** Whether a value is an object with fields, and not an array, null or a scalar. */
export function isJsonObject(value: unknown): value is JsonObject {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/**
 * Structural equality, in which an undefined property equals a missing one, as it does on the wire. Functions and
 * instances of your own classes are equal only to themselves.
 */
export function sameData(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object') return Object.is(a, b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, position) => sameData(item, b[position]));
  }
  if (!isPlain(a) || !isPlain(b)) {
    const integer = exactInteger(a);
    return integer === undefined ? !isJsonObject(a) && isDeepStrictEqual(a, b) : integer === exactInteger(b);
  }
  for (const key in a) if (!sameData(a[key], own(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** The smallest JSON merge patch that turns `current` into `next`, or undefined when they are the same. */
export function mergePatchBetween(current: unknown, next: unknown): unknown {
  if (!isJsonObject(current) || !isJsonObject(next)) {
    return sameData(current ?? null, next ?? null) ? undefined : (next ?? null);
  }
  const edits: [string, unknown][] = [];
  for (const key in current) if (current[key] != null && !Object.hasOwn(next, key)) edits.push([key, null]);
  for (const key in next) {
    const edit = mergePatchBetween(own(current, key), next[key]);
    if (edit !== undefined) edits.push([key, edit]);
  }
  return edits.length > 0 ? Object.fromEntries(edits) : undefined;
}

/** What a JSON merge patch makes of `target`. */
export function applyMergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch === undefined ? target : patch;
  const base = isJsonObject(target) ? target : {};
  const fields = Object.keys({ ...base, ...patch }).filter((key) => patch[key] !== null);
  return Object.fromEntries(fields.map((key) => [key, applyMergePatch(own(base, key), own(patch, key))]));
}

/** The paths at which a merge patch sets a scalar, replaces a list or removes something, with the value there. */
export function leavesOf(patch: unknown, path: readonly string[] = []): [readonly string[], unknown][] {
  if (!isJsonObject(patch)) return patch === undefined ? [] : [[path, patch]];
  return Object.entries(patch).flatMap(([field, value]) => leavesOf(value, [...path, field]));
}

/** Freezes plain data, however deep. Maps and other instances are left as they are. */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) {
    Object.freeze(value);
    for (const item of value) if (typeof item === 'object') deepFreeze(item);
  } else if (isPlain(value)) {
    Object.freeze(value);
    for (const key in value) if (typeof value[key] === 'object') deepFreeze(value[key]);
  }
  return value;
}

// By the length of the prototype chain, because Jest runs tests with an Object.prototype of their own.
function isPlain(value: object | null): value is JsonObject {
  const prototype: unknown = value && Object.getPrototypeOf(value);
  return value !== null && (prototype === null || Object.getPrototypeOf(prototype) === null);
}

/** A field of a JSON object, or undefined. Keys come from users, and "constructor" is a valid label. */
export function own(object: unknown, key: string): unknown {
  return typeof object === 'object' && object !== null && Object.hasOwn(object, key)
    ? (object as JsonObject)[key]
    : undefined;
}
