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
import { tellVerdict, type Provider } from '../groups/index.ts';
import { accessFor } from './aws/account.ts';
import { converge, type Converged, type Deployment, type Rejections } from './converge.ts';
import { readMember, standingOf, type Standing } from './manifests/member.ts';
import { AwsRefusal } from './refusal.ts';
import { finalizerOf } from './names.ts';
import { publish, REASONS } from './publish.ts';
import { pruneBindings } from './targets/bindings.ts';
import { trackedSources, type Watches } from './watches.ts';

const RECHECK_MS = 60_000;
const PROVISIONING_MS = 10_000;
/** Upstream's mark on a Service that has an NLB. */
const SERVICE_FINALIZER = 'service.k8s.aws/resources';
const byFinalizer = defineIndex<Service>('finalizer', ({ metadata }) => metadata.finalizers ?? []);

export interface Parts extends Pick<Deployment, 'account' | 'bindings' | 'attempted'> {
  readonly watches: Watches;
  /** The Ingresses in scope. A group is deployed, whole, if it has one. */
  readonly scoped: Collection<Ingress>;
}

export function deployGroups(parts: Parts): Provider['deploy'] {
  const { watches, scoped, account, bindings, attempted } = parts;
  const { settings } = account;
  /** The groups that this process has deployed, and when it last checked each afresh. */
  const deployed = new Map<string, { rejections: Rejections; resyncedAt: number }>();

  return async (group, ingresses, context) => {
    const { read, events, clock } = context;
    const forget = (): void => {
      deployed.delete(group);
      pruneBindings(bindings, group, [], context);
      account.backendGroup.leave(group);
    };
    const inScope = await Promise.all(ingresses.map((each) => read.get(scoped, keyOf(each), () => true)));
    // With no Ingress left, its finalizer was taken off behind our back.
    if (ingresses.length === 0 ? !deployed.has(group) : !inScope.includes(true)) {
      forget();
      return ingresses.length === 0 ? gone() : undefined;
    }

    const sources = trackedSources(watches, read);
    const standings = await Promise.all(
      ingresses.map((each) => standingOf(each, group, sources, settings.ingressClass)),
    );
    for (const each of standings)
      if (each.type === 'outsider')
        await tellVerdict(events, { ingress: each.ingress, refusal: each.fault.message }, REASONS);
    const involved = standings.filter(
      ({ type, ingress }) => type === 'member' || hasFinalizer(ingress, finalizerOf(group)),
    );
    if (involved.length === 0 && !deployed.has(group)) return undefined;

    const memory = deployed.get(group) ?? {
      rejections: new Map() as Rejections,
      resyncedAt: clock.elapsed(),
    };
    deployed.set(group, memory);
    const afresh =
      hasCause(context.causes, 'timer') || clock.elapsed() - memory.resyncedAt >= settings.resync;
    if (afresh) {
      memory.resyncedAt = clock.elapsed();
      memory.rejections.clear();
    }
    const stack = { cluster: settings.clusterName, group };
    const access = accessFor(account, context);
    const deployment = { ...memory, stack, account, access, bindings, attempted, context };

    const tell = async (refusal?: string): Promise<void> => {
      const reasons = { ...REASONS, refused: 'FailedDeployModel', topic: 'alb/deploy' };
      for (const { ingress } of involved) await tellVerdict(events, { ingress, refusal }, reasons);
    };
    try {
      const soonerMs = await deployGroup(involved, deployment, watches);
      await tell();
      if (involved.some(({ type }) => type === 'member'))
        return requeueAfter(Math.min(soonerMs, memory.resyncedAt + settings.resync - clock.elapsed()));
      forget();
      return standings.some(({ type }) => type === 'outsider') ? undefined : gone();
    } catch (error) {
      if (!isTransient(error)) await tell(asError(error).message);
      if (error instanceof AwsRefusal) return requeueAfter(Math.min(RECHECK_MS, settings.resync));
      throw error;
    }
  };
}

/** Returns how soon the group must be looked at again, if nothing wakes it. */
async function deployGroup(
  standings: readonly Standing[],
  deployment: Deployment,
  watches: Watches,
): Promise<number> {
  const { stack, account, access, bindings, context } = deployment;
  const { read, write, clock } = context;
  const finalizer = finalizerOf(stack.group);
  const sources = trackedSources(watches, read);
  const reading = { stack, sources, settings: account.settings, lookups: account.directory(access.query) };

  const members = [];
  for (const standing of standings) {
    if (standing.type !== 'member') continue;
    const ingress = await setFinalizer(write, Ingress, standing.ingress, finalizer, true);
    members.push(await readMember({ ...standing, ingress }, reading));
  }
  const result = await converge(members, deployment);
  await publish(result, await read.untracked(watches.ingresses), context);
  const release = async (): Promise<void> => {
    for (const { type, ingress } of standings)
      if (type === 'leaver') await setFinalizer(write, Ingress, ingress, finalizer, false);
  };
  // While members remain, their finalizers see to whatever is left.
  if (members.length > 0) await release();

  const waitMs = overlapLeft(result, account.settings.overlap, clock.now());
  if (waitMs <= 0) {
    const guarded = result.going.find(
      ({ attributes }) => attributes['deletion_protection.enabled'] === 'true',
    );
    if (guarded)
      throw new AwsRefusal(
        `load balancer ${guarded.name} has deletion protection: switch that off in AWS to let it go`,
      );
    pruneBindings(bindings, stack.group, result.lasting, context);
    await access.run(result.retire);
  }
  if (!result.model) {
    const isWanted = async (): Promise<boolean> =>
      (await read.list(watches.services, byFinalizer, SERVICE_FINALIZER, () => true)).length > 0;
    await account.backendGroup.release(stack.group, isWanted, access);
  }
  if (members.length === 0) await release();
  const awaitsAws = result.tenants.some(({ fault }) => fault instanceof AwsRefusal);
  return Math.min(waitMs > 0 ? waitMs : Infinity, awaitsAws ? RECHECK_MS : Infinity);
}

/** How long a replaced load balancer has yet to serve. */
function overlapLeft({ going, balancer, model }: Converged, overlapMs: number, now: number): number {
  if (going.length === 0 || !model) return 0;
  return balancer?.isActive ? balancer.createdAt + overlapMs - now : PROVISIONING_MS;
}
