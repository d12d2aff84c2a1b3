import { keyOf, sameData, type Ingress } from '../../../streams/index.ts';
import { readActualState } from './actual-state.ts';
import { applyFor, type Applied, type Plan } from './apply.ts';
import { AwsInputError } from './aws-input-error.ts';
import type { OptionalReads } from './aws/observe.ts';
import type { ParsedIngress } from './manifests/ingress.ts';
import { listenersWithAttributes } from './manifests/listener-options.ts';
import { ownerId } from './manifests/routes.ts';
import type { ActualState } from './model.ts';
import { currentOptions, outdatedRuleMatcher, requesterOf } from './plan/existing-rules.ts';
import { planGroup, type GroupPlan } from './plan/group.ts';
import type { StackRun } from './stack-run.ts';

export type ConvergeResult = Applied & Pick<GroupPlan, 'members'>;

export function readsFor(members: readonly ParsedIngress[]): OptionalReads {
  const groups = members.flatMap(({ targetGroups }) => targetGroups);
  return {
    wantsWebAcl: members.some(({ options }) => options.has('wafv2-acl-arn')),
    wantsShield: members.some(({ options }) => options.has('shield-advanced-protection')),
    wantsAttributesOf: new Set([
      ...groups.filter((each) => Object.keys(each.attributes).length > 0).map((each) => each.resource),
      ...members.flatMap(({ options }) => listenersWithAttributes(options)),
    ]),
  };
}

/** Plans and applies until AWS matches. If AWS rejects one member's input, it plans again with that member refused. */
export async function converge(
  ingresses: readonly ParsedIngress[],
  initial: ActualState,
  run: StackRun<Ingress>,
): Promise<ConvergeResult> {
  const { stack, account, access } = run;
  const { rejections } = run.state;
  const { settings } = account;
  const inputOf = ({ options, certificates, routes }: ParsedIngress): unknown => [
    [...options],
    certificates,
    routes.map(({ error: _, ...route }) => route),
  ];
  for (const [key, rejection] of rejections) {
    const parsed = ingresses.find(({ ingress }) => keyOf(ingress) === key);
    if (!parsed || !sameData(inputOf(parsed), rejection.input)) rejections.delete(key);
  }

  const apply = applyFor(run);
  for (let actual = initial; ; actual = await readActualState(readsFor(ingresses), run)) {
    const backendSg = await account.backendSg.find(access.query);
    const current = currentOptions(actual, backendSg);
    const checked = ingresses.map((each) => ({
      ...each,
      error: each.error ?? rejections.get(keyOf(each.ingress))?.error,
    }));
    const without503 = new Set([...rejections].flatMap(([key, { isRepeated }]) => (isRepeated ? key : [])));
    const plan = planGroup(checked, { stack, settings, actual, current }, without503);
    try {
      const applied = await apply(asStackPlan(plan), actual, backendSg);
      if (applied) return { ...applied, members: plan.members };
    } catch (error) {
      if (!(error instanceof AwsInputError)) throw error;
      const requester = requesterOf(error.subjects, plan.members);
      if (!requester || without503.has(keyOf(requester.ingress))) throw error;
      rejections.set(keyOf(requester.ingress), {
        input: inputOf(requester),
        error: requester.error ?? error,
        isRepeated: !!requester.error,
      });
    }
  }
}

function asStackPlan({ model, limits, members }: GroupPlan): Plan {
  return {
    model,
    limits,
    isOutdated: outdatedRuleMatcher(members),
    routeOwners: new Set(members.flatMap((each) => (each.isForbidden ? [] : ownerId(each.ingress)))),
    ownerOf: ({ resource }) => requesterOf([`target group ${resource}`], members)?.ingress,
  };
}
