import {
  gone,
  hasFinalizer,
  keyOf,
  type Collection,
  type Events,
  type Ingress,
} from '../../../streams/index.ts';
import { emitAdmissionEvent, type Provider } from '../groups/index.ts';
import { readActualState } from './actual-state.ts';
import { AwsInputError, RECHECK_MS } from './aws-input-error.ts';
import { converge, readsFor } from './converge.ts';
import { parseIngress, membershipOf, type Membership } from './manifests/ingress.ts';
import { join, leave, recordAccepted } from './membership.ts';
import { finalizerOf } from './names.ts';
import { withGrantsChecked } from './plan/ownership.ts';
import { DEPLOY_REASONS, publish, REASONS } from './publish.ts';
import { retire } from './retire.ts';
import type { Shared, StackRun } from './stack-run.ts';
import { Stacks } from './stacks.ts';
import { trackedLookups } from './watches.ts';

/** `scoped` has the Ingresses in scope. A group is deployed, whole, if it has one. */
export function deployGroups(shared: Shared, scoped: Collection<Ingress>): Provider['deploy'] {
  const { settings } = shared.account;
  const stacks = new Stacks(shared);

  return async (group, ingresses, context) => {
    const { read, events } = context;
    const inScope = await Promise.all(ingresses.map((each) => read.get(scoped, keyOf(each), () => true)));
    // A deployed group with no Ingress left must still be deleted: someone else removed its finalizers.
    if (ingresses.length === 0 ? !stacks.has(group) : !inScope.includes(true)) {
      stacks.forget(group, context, {
        isOutOfScope: ingresses.some((each) => hasFinalizer(each, finalizerOf(group))),
      });
      return ingresses.length === 0 ? gone() : undefined;
    }

    const kube = trackedLookups(shared.watches, read);
    const memberships = await Promise.all(
      ingresses.map((each) => membershipOf(each, group, kube, settings.ingressClass)),
    );
    await reportExcluded(memberships, events);
    const involved = memberships.filter(
      ({ type, ingress }) => type === 'member' || hasFinalizer(ingress, finalizerOf(group)),
    );
    if (involved.length === 0 && !stacks.has(group)) return undefined;

    const owners = involved.map(({ ingress }) => ingress);
    const outcome = await stacks.run({ cluster: settings.clusterName, name: group }, owners, context, {
      deploy: async (run) => {
        const nextRunMs = await deployGroup(involved, run);
        return involved.some(({ type }) => type === 'member') ? nextRunMs : undefined;
      },
      report: async (refusal) => {
        for (const ingress of owners) await emitAdmissionEvent(events, { ingress, refusal }, DEPLOY_REASONS);
      },
    });
    return outcome ?? (memberships.some(({ type }) => type === 'excluded') ? undefined : gone());
  };
}

async function reportExcluded(memberships: readonly Membership[], events: Events): Promise<void> {
  for (const each of memberships)
    if (each.type === 'excluded')
      await emitAdmissionEvent(events, { ingress: each.ingress, refusal: each.error.message }, REASONS);
}

/** Returns the milliseconds until the group must run again, if nothing wakes it. */
async function deployGroup(asked: readonly Membership[], run: StackRun<Ingress>): Promise<number> {
  const { stack, account, access, watches, context } = run;
  const { read, write, events } = context;
  const kube = trackedLookups(watches, read);
  const parseContext = { stack, kube, settings: account.settings, aws: account.finder(access.query) };

  const candidates = [];
  for (const each of asked)
    if (each.type === 'member') candidates.push(await parseIngress(each, parseContext));
  const actual = await readActualState(readsFor(candidates), run);
  const memberships = withGrantsChecked(asked, stack.name, actual.balancers, account.settings.grants);
  await reportExcluded(memberships, events);
  const outsiders = memberships.flatMap(({ type, ingress }) => (type === 'member' ? [] : ingress));
  const members = [];
  for (const each of candidates.filter(({ ingress }) => !outsiders.includes(ingress)))
    members.push({ ...each, ingress: await join(write, each.ingress, stack.name, actual) });

  const result = await converge(members, actual, run);
  await publish(result, await read.untracked(watches.ingresses), context);
  for (const { ingress, error } of result.members) if (!error) await recordAccepted(write, ingress);
  const removeFinalizers = async (): Promise<void> => {
    for (const ingress of outsiders) await leave(write, ingress, stack.name);
  };
  // The remaining members' finalizers keep the group alive, so Ingresses that leave need not wait for clean-up.
  if (members.length > 0) await removeFinalizers();

  const retireMs = await retire(result, run);
  if (members.length === 0) await removeFinalizers();
  const awaitsAws = result.members.some(({ error }) => error instanceof AwsInputError);
  return Math.min(retireMs, result.holdMs, awaitsAws ? RECHECK_MS : Infinity);
}
