// Compares the requests that two rules match. Their conditions must be canonical.
import { sameData } from '../../../streams/index.ts';
import { hostsOf, pathPatternsOf } from './canonical.ts';
import type { Rule } from './model.ts';

type Match = Pick<Rule, 'conditions'>;

/** False only where hosts or paths rule it out: two patterns can share a match only if their fixed starts agree. */
export function mayOverlap(a: Match, b: Match): boolean {
  const agree = (x: string, y: string): boolean => {
    const [first = '', second = ''] = [x, y].map((pattern) => pattern.toLowerCase().split(/[*?]/)[0]);
    return (
      (second.startsWith(first) && /[*?]/.test(x)) ||
      (first.startsWith(second) && /[*?]/.test(y)) ||
      first === second
    );
  };
  return [hostsOf, pathPatternsOf].every((patternsOf) => {
    const [ours, theirs] = [patternsOf(a)?.Values, patternsOf(b)?.Values];
    return !ours || !theirs || ours.some((x) => theirs.some((y) => agree(x, y)));
  });
}

/** True only where it is certain that `wide` matches every request that `narrow` does. */
export function includes(wide: Match, narrow: Match): boolean {
  return wide.conditions.every((condition) => {
    const { HostHeaderConfig, PathPatternConfig } = condition;
    const patterns = (HostHeaderConfig ?? PathPatternConfig)?.Values;
    if (!patterns) return narrow.conditions.some((each) => sameData(each, condition));
    if (PathPatternConfig && patterns.includes('/*')) return true;
    const values = (HostHeaderConfig ? hostsOf : pathPatternsOf)(narrow)?.Values;
    return values?.every((value) => patterns.some((pattern) => patternIncludes(pattern, value))) ?? false;
  });
}

function patternIncludes(pattern: string, value: string): boolean {
  return (
    pattern === value ||
    (pattern.endsWith('*') && value.startsWith(pattern.slice(0, -1))) ||
    (pattern.startsWith('*') && value.endsWith(pattern.slice(1)))
  );
}
