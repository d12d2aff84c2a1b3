// The course of a run, which is the same for an ingress group and for a Service.
import {
  asError,
  hasCause,
  InputError,
  requeueAfter,
  type Context,
  type Ingress,
  type Outcome,
  type Service,
} from '../../../streams/index.ts';
import { SettingsMismatchError } from './actual-state.ts';
import { AwsInputError, RECHECK_MS } from './aws-input-error.ts';
import { accessFor } from './aws/account.ts';
import { observeTargetGroups } from './aws/observe.ts';
import { isWorthAWarning } from './aws/retry.ts';
import { stackId, type Stack } from './names.ts';
import { newStackState, type Shared, type StackRun, type StackState } from './stack-run.ts';
import { bindingOf, pruneBindings } from './targets/bindings.ts';

/** A group's first run makes up to a hundred target groups and rules, at the pace that AWS allows. */
export const DEPLOY_TIMEOUT_MS = 15 * 60_000;

export interface Deployer<Owner> {
  /** Returns the milliseconds until it must run again, if nothing wakes it. Undefined once the stack is empty. */
  readonly deploy: (run: StackRun<Owner>) => Promise<number | undefined>;
  /** Tells the owners of a failure, or of its end. */
  readonly report: (failure?: string) => Promise<void>;
}

/** The stacks that this process has deployed. */
export class Stacks {
  readonly #shared: Shared;
  readonly #states = new Map<string, StackState>();

  constructor(shared: Shared) {
    this.#shared = shared;
  }

  has(id: string): boolean {
    return this.#states.has(id);
  }

  /** Stops following its targets. It changes nothing in AWS. */
  forget(id: string, context: Context, { isOutOfScope = false } = {}): void {
    const { bindings, boundStacks, account } = this.#shared;
    this.#states.delete(id);
    boundStacks.edit([[id, isOutOfScope ? false : undefined]]);
    pruneBindings(bindings, id, [], context);
    account.backendSg.leave(id);
  }

  /** Deploys one stack. There is no outcome if that left it empty, and it is then forgotten. */
  async run<Owner extends Ingress | Service>(
    stack: Stack,
    owners: readonly Owner[],
    context: Context,
    { deploy, report }: Deployer<Owner>,
  ): Promise<Outcome | undefined> {
    const { clock, causes } = context;
    const { account } = this.#shared;
    const { resync } = account.settings;
    const state = this.#states.getOrInsertComputed(stackId(stack), () => newStackState(clock.elapsed()));
    if (hasCause(causes, 'timer') || clock.elapsed() - state.resyncedAt >= resync) {
      state.resyncedAt = clock.elapsed();
      state.rejections.clear();
      state.withoutWeightZero.clear();
    }
    const run = { ...this.#shared, stack, owners, state, access: accessFor(account, context), context };
    try {
      const nextRunMs = await deploy(run);
      state.failingSince = undefined;
      await report();
      if (nextRunMs === undefined) return void this.forget(stackId(stack), context);
      return requeueAfter(Math.min(nextRunMs, state.resyncedAt + resync - clock.elapsed()));
    } catch (error) {
      const isBound = await bindExisting(run, error).then(
        () => true,
        () => false,
      );
      state.failingSince ??= clock.elapsed();
      if (isWorthAWarning(error, clock.elapsed() - state.failingSince)) await report(asError(error).message);
      if (error instanceof AwsInputError || (error instanceof InputError && !isBound))
        return requeueAfter(Math.min(RECHECK_MS, resync));
      throw error;
    } finally {
      state.writtenUntil = clock.elapsed();
    }
  }
}

/** Has targets follow their pods although no deployment of the stack has got as far as binding them. */
export async function bindExisting(run: StackRun, failure?: unknown): Promise<void> {
  const { owners, account, access, bindings, boundStacks, state, context } = run;
  const id = stackId(run.stack);
  const found = failure instanceof SettingsMismatchError ? failure.actual : undefined;
  if (!found && context.read.input(boundStacks).get(id)) return;
  const { cluster, vpcId } = found ?? { cluster: run.stack.cluster, vpcId: account.settings.vpcId };
  const stack = { ...run.stack, cluster };
  const groups = await observeTargetGroups(access.query, { stack, vpcId, knownTags: account.tags.values });
  const common = { stack, vpcId, resyncedAt: state.resyncedAt };
  const unbound = groups.filter(({ arn }) => !context.read.input(bindings).get(arn));
  bindings.edit(unbound.map((each) => [each.arn, bindingOf(each, owners, common)]));
  // With a wrong setting, to find nothing does not show that there is nothing.
  if (groups.length > 0 || !(failure instanceof SettingsMismatchError)) boundStacks.edit([[id, true]]);
}
