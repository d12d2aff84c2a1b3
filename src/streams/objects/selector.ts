import * as z from 'zod';
import type { Labels } from './object.ts';

const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const labelKey = z
  .string()
  .regex(new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}$`), 'is not a label key');
const labelValue = z.string().regex(new RegExp(`^(${NAME})?$`), 'is not a label value');

const requirementSchema = z
  .object({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).optional(),
  })
  .refine(
    ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
    'In and NotIn need values; Exists and DoesNotExist take none',
  );

/** The schema of a label selector, for settings and custom kinds. */
export const labelSelectorSchema = z.object({
  matchLabels: z.record(labelKey, labelValue).optional(),
  matchExpressions: z.array(requirementSchema).optional(),
});

/** `matchLabels` and `matchExpressions`, as in a Deployment. */
export type LabelSelector = z.infer<typeof labelSelectorSchema>;
type Requirement = z.infer<typeof requirementSchema>;

function requirementsOf({ matchLabels, matchExpressions }: LabelSelector = {}): Requirement[] {
  const equalities = Object.entries(matchLabels ?? {}).map(([key, value]): Requirement => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...equalities, ...(matchExpressions ?? [])];
}

/** Whether a selector is absent or empty. */
export function selectsEverything(selector?: LabelSelector): boolean {
  return requirementsOf(selector).length === 0;
}

/** An absent or empty selector matches everything. */
export function labelMatcher(selector?: LabelSelector): (labels?: Labels) => boolean {
  const requirements = requirementsOf(selector);
  return (labels = {}) =>
    requirements.every(({ key, operator, values }) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      const found = value !== undefined && (!operator.endsWith('In') || values?.includes(value) === true);
      return found === (operator === 'In' || operator === 'Exists');
    });
}

/** The selector in kubectl's syntax. Equal selectors give equal text, whatever their order. */
export function formatSelector(selector?: LabelSelector): string {
  const terms = requirementsOf(selector).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values.join()}`;
    return `${key} ${operator.toLowerCase()} (${values.toSorted().join()})`;
  });
  return terms.sort().join();
}

/** Reads kubectl's syntax, such as `team=web,tier in (a,b),!legacy`. */
export function parseSelector(text: string): LabelSelector {
  const terms = text.match(/(?:\([^)]*\)|[^,])+/g) ?? [];
  return { matchExpressions: terms.map((term) => parseTerm(term.trim())) };
}

function parseTerm(term: string): Requirement {
  const [, setKey, setOperator, set] = /^(\S+)\s+(in|notin)\s*\((.*)\)$/.exec(term) ?? [];
  if (setKey && set !== undefined) {
    const values = set.split(',').map((value) => value.trim());
    return { key: setKey, operator: setOperator === 'in' ? 'In' : 'NotIn', values };
  }
  const [, key, operator, value] = /^([^!=\s]+)\s*(!=|==?)\s*(.*)$/.exec(term) ?? [];
  if (key && value !== undefined)
    return { key, operator: operator === '!=' ? 'NotIn' : 'In', values: [value] };
  return term.startsWith('!')
    ? { key: term.slice(1).trim(), operator: 'DoesNotExist' }
    : { key: term, operator: 'Exists' };
}
