import type { Builtin } from '../streams/objects/builtin-kinds.ts';

/** A model with its fields named as on the wire. The client writes reserved words as `_from` and `_default`. */
export type WireNames<T> = T extends Date
  ? T
  : T extends readonly (infer Item)[]
    ? WireNames<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Name}` ? Name : K]: WireNames<T[K]> }
      : T;

/** What `Builtin` makes of a model that is only a part of an object. */
export type Part<T> = Builtin<{ part: T }>['part'];
