import {
  asError,
  defineIndex,
  gone,
  hasCause,
  hasFinalizer,
  keyOf,
  requeueAfter,
  type Collection,
  type Events,
  type Ingress,
  type Service,
} from '../../../streams/index.ts';
import { emitAdmissionEvent, type Provider } from '../groups/index.ts';
import { readActualState } from './actual-state.ts';
import { AwsInputError, RECHECK_MS } from './aws-input-error.ts';
import { accessFor } from './aws/account.ts';
import { observeTargetGroups } from './aws/observe.ts';
import { isWorthAWarning } from './aws/retry.ts';
import { converge } from './converge.ts';
import { newGroupState, type GroupRun, type GroupState } from './group-run.ts';
import { parseIngress, membershipOf, type Membership } from './manifests/ingress.ts';
import { join, leave, recordAccepted } from './membership.ts';
import { finalizerOf, SERVICE_FINALIZER } from './names.ts';
import { withGrantsChecked } from './plan/ownership.ts';
import { publish, REASONS } from './publish.ts';
import { retire } from './retire.ts';
import { bindingOf, ingressOf, pruneBindings } from './targets/bindings.ts';
import { trackedLookups, type Watches } from './watches.ts';

const byFinalizer = defineIndex<Service>('finalizer', ({ metadata }) => metadata.finalizers ?? []);

export interface Dependencies extends Pick<GroupRun, 'account' | 'bindings' | 'statuses'> {
  readonly watches: Watches;
  /** The Ingresses in scope. A group is deployed, whole, if it has one. */
  readonly scoped: Collection<Ingress>;
}

export function deployGroups(dependencies: Dependencies): Provider['deploy'] {
  const { watches, scoped, account, bindings } = dependencies;
  const { settings } = account;
  /** The groups that this process has deployed. */
  const deployed = new Map<string, GroupState>();

  return async (group, ingresses, context) => {
    const { read, events, clock } = context;
    const forget = (): void => {
      deployed.delete(group);
      pruneBindings(bindings, group, [], context);
      account.backendSg.leave(group);
    };
    const inScope = await Promise.all(ingresses.map((each) => read.get(scoped, keyOf(each), () => true)));
    // A deployed group with no Ingress left must still be deleted: someone else removed its finalizers.
    if (ingresses.length === 0 ? !deployed.has(group) : !inScope.includes(true)) {
      forget();
      return ingresses.length === 0 ? gone() : undefined;
    }

    const kube = trackedLookups(watches, read);
    const memberships = await Promise.all(
      ingresses.map((each) => membershipOf(each, group, kube, settings.ingressClass)),
    );
    await reportExcluded(memberships, events);
    const involved = memberships.filter(
      ({ type, ingress }) => type === 'member' || hasFinalizer(ingress, finalizerOf(group)),
    );
    if (involved.length === 0 && !deployed.has(group)) return undefined;

    const state = deployed.getOrInsertComputed(group, () => newGroupState(clock.elapsed()));
    const isResync =
      hasCause(context.causes, 'timer') || clock.elapsed() - state.resyncedAt >= settings.resync;
    if (isResync) {
      state.resyncedAt = clock.elapsed();
      state.rejections.clear();
      state.withoutWeightZero.clear();
    }
    const stack = { cluster: settings.clusterName, group };
    const access = accessFor(account, context);
    const run = {
      ...dependencies,
      state,
      stack,
      ingresses: involved.map(({ ingress }) => ingress),
      access,
      context,
    };

    const emitEvents = async (refusal?: string): Promise<void> => {
      const reasons = { ...REASONS, refused: 'FailedDeployModel', topic: 'alb/deploy' };
      for (const { ingress } of involved) await emitAdmissionEvent(events, { ingress, refusal }, reasons);
    };
    try {
      const nextRunMs = await deployGroup(involved, run);
      state.failingSince = undefined;
      await emitEvents();
      if (involved.some(({ type }) => type === 'member'))
        return requeueAfter(Math.min(nextRunMs, state.resyncedAt + settings.resync - clock.elapsed()));
      forget();
      return memberships.some(({ type }) => type === 'excluded') ? undefined : gone();
    } catch (error) {
      if (!state.isBound) await bindExisting(run).catch(() => undefined);
      state.failingSince ??= clock.elapsed();
      if (isWorthAWarning(error, clock.elapsed() - state.failingSince))
        await emitEvents(asError(error).message);
      if (error instanceof AwsInputError) return requeueAfter(Math.min(RECHECK_MS, settings.resync));
      throw error;
    }
  };
}

async function reportExcluded(memberships: readonly Membership[], events: Events): Promise<void> {
  for (const each of memberships)
    if (each.type === 'excluded')
      await emitAdmissionEvent(events, { ingress: each.ingress, refusal: each.error.message }, REASONS);
}

/** Has targets follow their pods although no deployment of the group has got as far as binding them. */
async function bindExisting({
  stack,
  ingresses,
  account,
  access,
  bindings,
  state,
  context,
}: GroupRun): Promise<void> {
  const options = { stack, vpcId: account.settings.vpcId, knownTags: account.tags.values };
  const common = { group: stack.group, resyncedAt: state.resyncedAt };
  const groups = await observeTargetGroups(access.query, options);
  const unbound = groups.filter(({ arn }) => !context.read.input(bindings).get(arn));
  bindings.edit(unbound.map((each) => [each.arn, bindingOf(each, ingressOf(each, ingresses), common)]));
  state.isBound = true;
}

/** Returns the milliseconds until the group must run again, if nothing wakes it. */
async function deployGroup(asked: readonly Membership[], run: GroupRun & Dependencies): Promise<number> {
  const { stack, account, access, watches, context } = run;
  const { read, write, events } = context;
  const kube = trackedLookups(watches, read);
  const parseContext = { stack, kube, settings: account.settings, aws: account.finder(access.query) };

  const candidates = [];
  for (const each of asked)
    if (each.type === 'member') candidates.push(await parseIngress(each, parseContext));
  const actual = await readActualState(candidates, run);
  const memberships = withGrantsChecked(asked, stack.group, actual.balancers, account.settings.grants);
  await reportExcluded(memberships, events);
  const outsiders = memberships.flatMap(({ type, ingress }) => (type === 'member' ? [] : ingress));
  const members = [];
  for (const each of candidates.filter(({ ingress }) => !outsiders.includes(ingress)))
    members.push({ ...each, ingress: await join(write, each.ingress, stack.group, actual) });

  const result = await converge(members, actual, run);
  await publish(result, await read.untracked(watches.ingresses), context);
  for (const { ingress, error } of result.members) if (!error) await recordAccepted(write, ingress);
  const removeFinalizers = async (): Promise<void> => {
    for (const ingress of outsiders) await leave(write, ingress, stack.group);
  };
  // The remaining members' finalizers keep the group alive, so Ingresses that leave need not wait for clean-up.
  if (members.length > 0) await removeFinalizers();

  const retireMs = await retire(result, run);
  if (!result.model) {
    const isWanted = async (): Promise<boolean> =>
      (await read.list(watches.services, byFinalizer, SERVICE_FINALIZER, () => true)).length > 0;
    await account.backendSg.release(stack.group, isWanted, access);
  }
  if (members.length === 0) await removeFinalizers();
  const awaitsAws = result.members.some(({ error }) => error instanceof AwsInputError);
  return Math.min(retireMs, result.holdMs, awaitsAws ? RECHECK_MS : Infinity);
}
