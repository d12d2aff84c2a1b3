import { defineIndex, keyOf } from '../../../../streams/index.ts';
import { includesNamespace } from '../../groups/grants.ts';
import type { Settings } from '../settings.ts';
import { BOUND_TO, hasStackKey, nameIn, referenceOf, type TargetGroupBinding } from './kind.ts';

type Rules = Settings['targetGroupBindings'];

export const byTargetGroup = defineIndex<TargetGroupBinding>('target group', (each) => [
  nameIn(referenceOf(each)),
]);

/** Whether the settings have Weir fill this target group for this binding. */
export function isAllowed(
  rules: Rules,
  binding: TargetGroupBinding,
  reference = referenceOf(binding),
): boolean {
  const { namespace = '', labels } = binding.metadata;
  const covers = (pattern: string): boolean => pattern === '*' || nameIn(pattern) === nameIn(reference);
  return (
    !hasStackKey(labels) &&
    rules.some(
      ({ namespaces, targetGroups }) => includesNamespace(namespaces, namespace) && targetGroups.some(covers),
    )
  );
}

interface Claim {
  readonly key: string;
  /** The lowest wins: the binding that fills the group already, or else the oldest. */
  readonly rank: string;
}

export function claimOf(rules: Rules, binding: TargetGroupBinding): Claim | undefined {
  const { annotations, creationTimestamp } = binding.metadata;
  const isNew = nameIn(annotations?.[BOUND_TO] ?? '') !== nameIn(referenceOf(binding));
  const key = keyOf(binding);
  return isAllowed(rules, binding) ? { key, rank: `${isNew} ${creationTimestamp} ${key}` } : undefined;
}

/** The one binding that may fill a target group. Two would deregister each other's targets. */
export function holderAmong(claims: readonly (Claim | undefined)[]): string | undefined {
  return claims.filter((each) => each !== undefined).toSorted((a, b) => a.rank.localeCompare(b.rank))[0]?.key;
}
