import type {} from 'expect';
import type {} from 'vitest';

/** Something that happened in a simulation. */
export interface Marble {
  /** Milliseconds since the simulation began. */
  readonly at: number;
  /** Its letter in a diagram. */
  readonly mark: string;
}

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Milliseconds, from such as `1h30m`. */
export function millisecondsIn(text: string): number {
  if (!/^(\d+(\.\d+)?(ms|[smhd]))+$/.test(text))
    throw new TypeError(`"${text}" is not a duration such as 500ms, 30s, 1h30m or 2d`);
  return text
    .matchAll(/([\d.]+)(ms|\w)/g)
    .reduce((sum, [, count, unit]) => sum + Math.round(Number(count) * UNITS[unit as keyof typeof UNITS]), 0);
}

function durationOf(ms: number): string {
  let text = '';
  for (const [unit, size] of Object.entries(UNITS)) {
    if (ms >= size) text += `${Math.floor(ms / size)}${unit}`;
    ms %= size;
  }
  return text;
}

/** Runs or writes as a diagram, such as `r 1m r`. The runs of one instant are one mark, that of the last. */
export function diagramOf(marbles: readonly Marble[]): string {
  const isRun = (marble: Marble): boolean => 'outcome' in marble;
  const words: string[] = [];
  let last = 0;
  for (const [at, group] of Map.groupBy(marbles, ({ at }) => at)) {
    words.push(
      durationOf(at - last),
      group
        .slice(group.every(isRun) ? -1 : 0)
        .map(({ mark }) => mark)
        .join(''),
    );
    last = at;
  }
  return words.filter(Boolean).join(' ');
}

function parseDiagram(diagram: string): Marble[] {
  let at = 0;
  return (diagram.match(/\S+/g) ?? []).flatMap((word) => {
    if (/^[a-z]+$/.test(word)) return Array.from(word, (mark) => ({ at, mark }));
    at += millisecondsIn(word);
    return [];
  });
}

/** The types of `matchers`. Jest's and Vitest's `expect` have them once `kube-weir/testing` is imported. */
export interface MarbleMatchers<R = void> {
  /** Letters take no time, and a duration is the wait before the next. The diagram starts with the simulation. */
  toMatchMarbles(diagram: string): R;
}

/**
 * For `expect.extend`, in Jest or Vitest.
 *
 * @example
 * ```ts
 * import { matchers, type World } from 'kube-weir/testing';
 * import { expect } from 'vitest';
 *
 * expect.extend(matchers);
 *
 * declare const world: World;
 * expect(world.runs('shop/nightly')).toMatchMarbles('r 1m r 1m r');
 * ```
 */
export const matchers = {
  toMatchMarbles(received: unknown, diagram: string): { pass: boolean; message: () => string } {
    if (!Array.isArray(received)) throw new TypeError('toMatchMarbles takes world.runs() or world.writes()');
    const [actual, expected] = [diagramOf(received as Marble[]), diagramOf(parseDiagram(diagram))];
    const pass = actual === expected;
    return { pass, message: () => `Expected: ${pass ? 'not ' : ''}'${expected}'\nReceived: '${actual}'` };
  },
};

/* eslint-disable @typescript-eslint/no-empty-object-type */
declare module 'expect' {
  interface Matchers<R> extends MarbleMatchers<R> {}
}

declare module 'vitest' {
  interface Matchers<R> extends MarbleMatchers<R> {}
}
