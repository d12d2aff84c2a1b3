import {
  asError,
  defineIndex,
  gone,
  hasCause,
  hasFinalizer,
  Ingress,
  isTransient,
  keyOf,
  requeueAfter,
  setFinalizer,
  type Collection,
  type Service,
} from '../../../streams/index.ts';
import { emitAdmissionEvent, type Provider } from '../groups/index.ts';
import { accessFor } from './aws/account.ts';
import { converge, type ConvergeResult, type GroupRun, type Rejections } from './converge.ts';
import { parseIngress, membershipOf, type Membership } from './manifests/ingress.ts';
import { AwsInputError } from './aws-input-error.ts';
import { finalizerOf } from './names.ts';
import { publish, REASONS } from './publish.ts';
import { pruneBindings } from './targets/bindings.ts';
import { trackedLookups, type Watches } from './watches.ts';

const RECHECK_MS = 60_000;
const PROVISIONING_MS = 10_000;
/** Upstream's finalizer on a Service that has an NLB. */
const SERVICE_FINALIZER = 'service.k8s.aws/resources';
const byFinalizer = defineIndex<Service>('finalizer', ({ metadata }) => metadata.finalizers ?? []);

export interface Dependencies extends Pick<GroupRun, 'account' | 'bindings' | 'attempted'> {
  readonly watches: Watches;
  /** The Ingresses in scope. A group is deployed, whole, if it has one. */
  readonly scoped: Collection<Ingress>;
}

export function deployGroups(dependencies: Dependencies): Provider['deploy'] {
  const { watches, scoped, account, bindings } = dependencies;
  const { settings } = account;
  /** The groups that this process has deployed. */
  const deployed = new Map<string, { rejections: Rejections; resyncedAt: number }>();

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
    for (const each of memberships)
      if (each.type === 'excluded')
        await emitAdmissionEvent(events, { ingress: each.ingress, refusal: each.error.message }, REASONS);
    const involved = memberships.filter(
      ({ type, ingress }) => type === 'member' || hasFinalizer(ingress, finalizerOf(group)),
    );
    if (involved.length === 0 && !deployed.has(group)) return undefined;

    const state = deployed.getOrInsert(group, { rejections: new Map(), resyncedAt: clock.elapsed() });
    const isResync =
      hasCause(context.causes, 'timer') || clock.elapsed() - state.resyncedAt >= settings.resync;
    if (isResync) {
      state.resyncedAt = clock.elapsed();
      state.rejections.clear();
    }
    const stack = { cluster: settings.clusterName, group };
    const run = { ...dependencies, ...state, stack, access: accessFor(account, context), context };

    const emitEvents = async (refusal?: string): Promise<void> => {
      const reasons = { ...REASONS, refused: 'FailedDeployModel', topic: 'alb/deploy' };
      for (const { ingress } of involved) await emitAdmissionEvent(events, { ingress, refusal }, reasons);
    };
    try {
      const nextRunMs = await deployGroup(involved, run);
      await emitEvents();
      if (involved.some(({ type }) => type === 'member'))
        return requeueAfter(Math.min(nextRunMs, state.resyncedAt + settings.resync - clock.elapsed()));
      forget();
      return memberships.some(({ type }) => type === 'excluded') ? undefined : gone();
    } catch (error) {
      if (!isTransient(error)) await emitEvents(asError(error).message);
      if (error instanceof AwsInputError) return requeueAfter(Math.min(RECHECK_MS, settings.resync));
      throw error;
    }
  };
}

/** Returns the milliseconds until the group must run again, if nothing wakes it. */
async function deployGroup(
  memberships: readonly Membership[],
  run: GroupRun & Dependencies,
): Promise<number> {
  const { stack, account, access, bindings, watches, context } = run;
  const { read, write, clock } = context;
  const finalizer = finalizerOf(stack.group);
  const kube = trackedLookups(watches, read);
  const parseContext = { stack, kube, settings: account.settings, aws: account.finder(access.query) };

  const parsed = [];
  for (const membership of memberships) {
    if (membership.type !== 'member') continue;
    const ingress = await setFinalizer(write, Ingress, membership.ingress, finalizer, true);
    parsed.push(await parseIngress({ ...membership, ingress }, parseContext));
  }
  const result = await converge(parsed, run);
  await publish(result, await read.untracked(watches.ingresses), context);
  const removeFinalizers = async (): Promise<void> => {
    for (const { type, ingress } of memberships)
      if (type === 'leaving') await setFinalizer(write, Ingress, ingress, finalizer, false);
  };
  // The remaining members' finalizers keep the group alive, so Ingresses that leave need not wait for clean-up.
  if (parsed.length > 0) await removeFinalizers();

  const waitMs = overlapLeft(result, account.settings.overlap, clock.now());
  if (waitMs <= 0) {
    const undeletable = result.obsolete.find(
      ({ attributes }) => attributes['deletion_protection.enabled'] === 'true',
    );
    if (undeletable)
      throw new AwsInputError(
        `load balancer ${undeletable.name} has deletion protection: switch that off in AWS to let it go`,
      );
    pruneBindings(bindings, stack.group, result.keptBindings, context);
    await access.run(result.retire);
  }
  if (!result.model) {
    const isWanted = async (): Promise<boolean> =>
      (await read.list(watches.services, byFinalizer, SERVICE_FINALIZER, () => true)).length > 0;
    await account.backendSg.release(stack.group, isWanted, access);
  }
  if (parsed.length === 0) await removeFinalizers();
  const awaitsAws = result.members.some(({ error }) => error instanceof AwsInputError);
  return Math.min(waitMs > 0 ? waitMs : Infinity, awaitsAws ? RECHECK_MS : Infinity);
}

/** How long a replaced load balancer has yet to serve. */
function overlapLeft({ obsolete, balancer, model }: ConvergeResult, overlapMs: number, now: number): number {
  if (obsolete.length === 0 || !model) return 0;
  return balancer?.isActive ? balancer.createdAt + overlapMs - now : PROVISIONING_MS;
}
