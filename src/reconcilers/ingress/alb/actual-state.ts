import { AwsInputError } from './aws-input-error.ts';
import { filters } from './aws/api.ts';
import { observe, tagsOf } from './aws/observe.ts';
import { NotListedError } from './aws/retry.ts';
import type { GroupRun } from './group-run.ts';
import type { ParsedIngress } from './manifests/ingress.ts';
import { listenersWithAttributes } from './manifests/listener-options.ts';
import { publishedHostname } from './manifests/record.ts';
import type { ActualState } from './model.ts';
import { clusterIn, TAG } from './names.ts';

/** After this, a new resource that is still not listed is taken to have been deleted. */
const MAX_LAG_MS = 60_000;

/** Reads what the group has in AWS. It fails rather than give a state that is known to lack something. */
export async function readActualState(
  members: readonly ParsedIngress[],
  run: GroupRun,
): Promise<ActualState> {
  const { stack, account, access } = run;
  const groups = members.flatMap(({ targetGroups }) => targetGroups);
  const actual = await observe(access.query, {
    stack,
    vpcId: account.settings.vpcId,
    knownTags: account.tags.values,
    wantsWebAcl: members.some(({ options }) => options.has('wafv2-acl-arn')),
    wantsAttributesOf: new Set([
      ...groups.filter((each) => Object.keys(each.attributes).length > 0).map((each) => each.resource),
      ...members.flatMap(({ options }) => listenersWithAttributes(options)),
    ]),
  });
  checkListed(actual, run);
  if (actual.balancers.length === 0) await checkSettings(actual, run);
  return actual;
}

/** A plan that lacked a new resource would make it twice, or leave it behind. */
function checkListed(
  { balancers, targetGroups, frontendSg }: ActualState,
  { state, context }: GroupRun,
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

/** An Ingress has an address, and its group no load balancer. Either that was deleted, or a setting is wrong. */
async function checkSettings({ allBalancers }: ActualState, run: GroupRun): Promise<void> {
  const { stack, ingresses, access, account } = run;
  const { vpcId } = account.settings;
  const hostnames = new Set(ingresses.flatMap((each) => publishedHostname(each) ?? []));
  if (hostnames.size === 0) return;
  const waitFor = (cure: string, why: string): never => {
    throw new AwsInputError(`${why}. Nothing is created or deleted until ${cure}`);
  };

  for (const balancer of allBalancers.filter(({ hostname }) => hostnames.has(hostname))) {
    const { arn, name } = balancer;
    const tags = (await tagsOf(access.query, [arn])).get(arn) ?? {};
    const hasLostTags = !tags[TAG.stack] && name.startsWith('k8s-') && arn.includes('/app/');
    if (hasLostTags)
      waitFor('it has them again', `its load balancer ${name} lacks the tags of group ${stack.group}`);
    if (tags[TAG.stack] !== stack.group) continue;
    if (balancer.vpcId !== vpcId)
      waitFor('they agree', `its load balancer ${name} is in ${balancer.vpcId}, and vpcId is ${vpcId}`);
    const cluster = clusterIn(tags) ?? '(none)';
    if (cluster === stack.cluster)
      waitFor('it has that again', `its load balancer ${name} lacks the tag ${TAG.resource}`);
    waitFor(
      'they agree',
      `its load balancer ${name} is tagged for cluster ${cluster}, and clusterName is ${stack.cluster}`,
    );
  }
  const vpcs = await access.query('DescribeVpcs', filters({ 'vpc-id': vpcId }), (page) => page.Vpcs);
  if (vpcs.length === 0)
    waitFor(
      'vpcId, the region and the credentials are right',
      `AWS has no ${vpcId} in this account and region`,
    );
}
