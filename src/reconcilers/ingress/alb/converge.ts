import { keyOf, sameData } from '../../../streams/index.ts';
import { readActualState } from './actual-state.ts';
import { apply, WeightZeroError, type Applied } from './apply.ts';
import { AwsInputError } from './aws-input-error.ts';
import { NotListedError } from './aws/retry.ts';
import { balancerFor } from './diff/index.ts';
import type { GroupRun } from './group-run.ts';
import type { ParsedIngress } from './manifests/ingress.ts';
import type { ActualBalancer, ActualState } from './model.ts';
import { currentOptions, requesterOf } from './plan/existing-rules.ts';
import { planGroup, type GroupPlan } from './plan/group.ts';

export interface ConvergeResult extends GroupPlan, Applied {
  /** The load balancer as it was read from AWS. Absent if there is none, as after a dry run. */
  readonly balancer?: ActualBalancer;
}

/** Plans and applies until AWS matches. If AWS rejects one member's input, it plans again with that member refused. */
export async function converge(
  ingresses: readonly ParsedIngress[],
  initial: ActualState,
  run: GroupRun,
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

  for (let [actual, hasCreated] = [initial, false]; ; actual = await readActualState(ingresses, run)) {
    const backendSg = await account.backendSg.find(access.query);
    const current = currentOptions(actual, backendSg);
    const checked = ingresses.map((each) => ({
      ...each,
      error: each.error ?? rejections.get(keyOf(each.ingress))?.error,
    }));
    const without503 = new Set([...rejections].flatMap(([key, { isRepeated }]) => (isRepeated ? key : [])));
    const plan = planGroup(checked, { stack, settings, actual, current }, without503);
    const balancer = balancerFor(plan.model, actual);
    if (plan.model && !balancer && hasCreated)
      throw new NotListedError('AWS does not list the new load balancer yet');
    try {
      const applied = await apply(plan, actual, backendSg, run);
      // After creating a load balancer, loop once more to read its address.
      hasCreated = !!plan.model && !balancer && !access.isDryRun;
      if (!hasCreated) return { ...plan, ...applied, balancer };
    } catch (error) {
      if (error instanceof WeightZeroError) continue;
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
