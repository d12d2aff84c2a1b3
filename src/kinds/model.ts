import type { Builtin } from '../streams/objects/builtin-kinds.ts';

/** What `Builtin` makes of a model that is only a part of an object. */
export type Part<T> = Builtin<{ part: T }>['part'];
