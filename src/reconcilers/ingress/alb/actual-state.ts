import { hasFinalizer, type KubeObject } from '../../../streams/index.ts';
import { AwsInputError } from './aws-input-error.ts';
import { filters } from './aws/api.ts';
import { observe, tagsOf, type OptionalReads } from './aws/observe.ts';
import { NotListedError } from './aws/retry.ts';
import { publishedHostname } from './manifests/record.ts';
import type { ActualState, ListedBalancer } from './model.ts';
import {
  balancerName,
  clusterIn,
  isServiceStack,
  namePrefix,
  SERVICE_FINALIZER,
  tagKeysOf,
} from './names.ts';
import { SCHEMES } from './settings.ts';
import type { StackRun } from './stack-run.ts';

/** After this, a new resource that is still not listed is taken to have been deleted. */
const MAX_LAG_MS = 60_000;

/** The settings do not lead to the load balancer whose address the owners have. */
export class SettingsMismatchError extends AwsInputError {
  /** The settings that would, if this cluster made that load balancer. */
  readonly actual?: { readonly cluster: string; readonly vpcId: string };

  constructor(why: string, cure: string, actual?: SettingsMismatchError['actual']) {
    super(`${why}. Nothing is created or deleted until ${cure}`);
    this.actual = actual;
  }
}

/** Reads what the stack has in AWS. It fails rather than give a state that is known to lack something. */
export async function readActualState(reads: OptionalReads, run: StackRun): Promise<ActualState> {
  const { stack, account, state } = run;
  const { query } = run.access;
  const options = { ...reads, stack, vpcId: account.settings.vpcId, knownTags: account.tags.values };
  const recent = account.inventory.since(state.writtenUntil);
  state.writtenUntil = Infinity;
  let actual = recent && (await observe(query, recent, options));
  // A load balancer is only ever created on a listing of its own, which shows whether its name is free.
  if (!actual?.balancers.length) actual = await observe(query, await account.inventory.list(query), options);
  checkListed(actual, run);
  if (actual.balancers.length === 0) await checkSettings(actual, run);
  return actual;
}

/** A plan that lacked a new resource would make it twice, or leave it behind. */
function checkListed(
  { balancers, targetGroups, frontendSg }: ActualState,
  { state, context }: StackRun,
): void {
  const listeners = balancers.flatMap((each) => each.listeners);
  const listed = [...balancers, ...targetGroups, ...listeners, ...listeners.flatMap(({ rules }) => rules)];
  for (const id of [...listed.map(({ arn }) => arn), frontendSg?.id ?? '']) state.unlisted.delete(id);
  for (const [id, createdAt] of state.unlisted) {
    if (context.clock.elapsed() - createdAt < MAX_LAG_MS)
      throw new NotListedError(`AWS does not list ${id} yet`);
    state.unlisted.delete(id);
  }
}

/** An owner has an address, and its stack no load balancer. Either that was deleted, or a setting is wrong. */
async function checkSettings({ allBalancers }: ActualState, run: StackRun): Promise<void> {
  const { stack, owners, access, account } = run;
  const { vpcId } = account.settings;
  const keys = tagKeysOf(stack);
  const hostnames = new Set(owners.flatMap((each) => publishedHostname(each) ?? []));
  // A Service of another type than LoadBalancer has no address. Its uid is in the name of its load balancer.
  const goesByName =
    hostnames.size === 0 &&
    owners.some((each) => hasFinalizer(each, SERVICE_FINALIZER)) &&
    isServiceStack(stack);
  if (hostnames.size === 0 && !goesByName) return;
  const mayBeOurs = ({ hostname, name }: ListedBalancer): boolean =>
    goesByName ? name.startsWith(namePrefix(stack.name)) : hostnames.has(hostname);

  for (const balancer of allBalancers.filter(mayBeOurs)) {
    const { arn, name } = balancer;
    const its = `its load balancer ${name}`;
    const tags = (await tagsOf(access.query, [arn])).get(arn) ?? {};
    const cluster = clusterIn(tags);
    if (
      goesByName &&
      !SCHEMES.some(
        (scheme) => name === balancerName({ ...stack, cluster: cluster ?? stack.cluster }, scheme),
      )
    )
      continue;
    const isOfItsType = arn.includes(isServiceStack(stack) ? '/net/' : '/app/');
    if (!tags[keys.stack] && name.startsWith('k8s-') && isOfItsType)
      throw new SettingsMismatchError(
        `${its} lacks the tag ${keys.stack}=${stack.name}`,
        'it has that again',
      );
    if (tags[keys.stack] !== stack.name) continue;
    if (balancer.vpcId === vpcId && cluster === stack.cluster)
      throw new SettingsMismatchError(`${its} lacks the tag ${keys.resource}`, 'it has that again');
    const why =
      balancer.vpcId === vpcId
        ? `${its} is tagged for cluster ${cluster ?? '(none)'}, and clusterName is ${stack.cluster}`
        : `${its} is in ${balancer.vpcId}, and vpcId is ${vpcId}`;
    const actual =
      cluster && (await isOlderThan(balancer, run)) ? { cluster, vpcId: balancer.vpcId } : undefined;
    throw new SettingsMismatchError(why, 'they agree', actual);
  }
  const vpcs = await access.query('DescribeVpcs', filters({ 'vpc-id': vpcId }), (page) => page.Vpcs);
  if (vpcs.length === 0)
    throw new SettingsMismatchError(
      `AWS has no ${vpcId} in this account and region`,
      'vpcId, the region and the credentials are right',
    );
}

/** A cluster that was restored from another's backup has its addresses too, but is younger than its load balancers. */
async function isOlderThan(
  { createdAt }: ListedBalancer,
  { owners, watches, context }: StackRun,
): Promise<boolean> {
  const isOlder = ({ metadata }: KubeObject): boolean =>
    Date.parse(metadata.creationTimestamp ?? '') <= createdAt;
  return owners.some(isOlder) || !!(await context.read.get(watches.namespaces, 'kube-system', isOlder));
}
