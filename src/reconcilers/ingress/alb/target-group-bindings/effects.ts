import type { TargetGroup } from '@aws-sdk/client-elastic-load-balancing-v2';
import {
  InputError,
  isDeleting,
  keyFor,
  keyOf,
  labelMatcher,
  setFinalizer,
  withMetadata,
  type Collection,
  type Context,
} from '../../../../streams/index.ts';
import { AwsInputError } from '../aws-input-error.ts';
import type { ExpiringCache } from '../aws/expiring-cache.ts';
import { findTargetGroups } from '../aws/finder.ts';
import { tagsOf } from '../aws/observe.ts';
import type { AwsAccess } from '../aws/steps.ts';
import { serviceGate } from '../gates/siblings.ts';
import { serviceView } from '../manifests/lookups.ts';
import type { Shared } from '../stack-run.ts';
import { securityGroupsOf } from '../targets/interfaces.ts';
import type { Target } from '../targets/plan.ts';
import { authorizeOnTargets } from '../targets/rules.ts';
import { syncTargets } from '../targets/sync.ts';
import { hostsOf, servicePortFor, targetsOf } from '../targets/wanted.ts';
import { byTargetGroup, claimOf, holderAmong, isAllowed } from './claims.ts';
import {
  BOUND_TO,
  BOUND_TYPE,
  FINALIZER,
  hasStackKey,
  nameIn,
  referenceOf,
  TargetGroupBinding,
} from './kind.ts';
import { descriptionFor, permissionsOf } from './networking.ts';

export interface BindingRun extends Shared {
  readonly all: Collection<TargetGroupBinding>;
  /** The target groups that bindings may fill, by ARN or name. */
  readonly targetGroups: ExpiringCache<TargetGroup>;
  readonly access: AwsAccess;
  readonly context: Context;
}

/** Fills a binding's target group, or empties it on deletion. Returns whether a pod's gate waits for health. */
export async function syncBinding(given: TargetGroupBinding, run: BindingRun): Promise<boolean> {
  const { watches, account, access, context } = run;
  const { read, write } = context;
  const { metadata, spec } = given;
  const reference = referenceOf(given);
  const unsupported = (['multiClusterTargetGroup', 'iamRoleArnToAssume'] as const).find(
    (field) => spec?.[field],
  );
  if (unsupported)
    throw new InputError(`spec.${unsupported}: Weir does not implement this, so it leaves the binding alone`);

  const bound = metadata.annotations?.[BOUND_TO];
  if (bound && nameIn(bound) !== nameIn(reference)) await empty(given, bound, run);
  if (isDeleting(given)) {
    await empty(given, reference, run);
    await setFinalizer(write, TargetGroupBinding, given, FINALIZER, false);
    return false;
  }
  if (!spec || !reference) throw new InputError('spec: needs targetGroupARN or targetGroupName');
  const holder = await holderOf(reference, run);
  if (holder !== keyOf(given))
    throw new InputError(`TargetGroupBinding ${holder} has its target group already`);
  const group = await targetGroupOf(reference, run);
  const { TargetGroupArn: arn = '', TargetGroupName: name = '', TargetType: targetType = 'instance' } = group;
  if ((spec.targetType ?? targetType) !== targetType)
    throw new InputError(`spec.targetType: its target group is of type ${targetType}`);

  const held = await setFinalizer(write, TargetGroupBinding, given, FINALIZER, true);
  const binding = await write.update(
    TargetGroupBinding,
    held,
    withMetadata(held, { annotations: { [BOUND_TO]: arn, [BOUND_TYPE]: targetType } }),
  );
  const { namespace } = metadata;
  const { name: service, port: asked } = spec.serviceRef;
  const view = await read.get(watches.services, keyFor({ namespace, name: service }), serviceView);
  const port = servicePortFor(view, asked, group.Protocol);
  const source = port && {
    namespace,
    service,
    port,
    shape: group,
    selectsNode: labelMatcher(spec.nodeSelector),
  };
  const wanted = async (): Promise<Target[]> => (source ? targetsOf(source, watches, read) : []);
  const allow = (targets: readonly Target[]): Promise<void> =>
    allowTraffic(binding, targets, targetType, run);
  const gates = {
    gate: metadata.name,
    service: serviceGate({ namespace, name: service, exceptArn: arn }, run, access, context),
  };
  const sync = { arn, name, targetType, ...gates, wanted, allow };
  const isWaiting = await syncTargets(sync, account, access, context);

  if (!port) throw new InputError(`Service ${service} ${view ? `has no port ${asked}` : 'does not exist'}`);
  if (targetType === 'instance' && !port.nodePort)
    throw new InputError(`Service ${service} has no node port`);
  await write.updateStatus(TargetGroupBinding, binding, { observedGeneration: metadata.generation });
  return isWaiting;
}

async function holderOf(
  reference: string,
  { all, account, context }: BindingRun,
): Promise<string | undefined> {
  const rules = account.settings.targetGroupBindings;
  return holderAmong(
    await context.read.list(all, byTargetGroup, nameIn(reference), (each) => claimOf(rules, each)),
  );
}

function targetGroupOf(
  reference: string,
  { targetGroups, access, account }: BindingRun,
): Promise<TargetGroup> {
  return targetGroups.get(reference, async () => {
    const [group] = await findTargetGroups(access.query, reference);
    const arn = group?.TargetGroupArn;
    if (!arn) throw new AwsInputError(`AWS has no target group ${reference}`);
    if (group.VpcId !== account.settings.vpcId || !['ip', 'instance'].includes(group.TargetType ?? ''))
      throw new AwsInputError(
        `its target group must be in ${account.settings.vpcId}, and of type ip or instance`,
      );
    if (hasStackKey((await tagsOf(access.query, [arn])).get(arn)))
      throw new AwsInputError('its target group belongs to an Ingress, a Service or a Gateway');
    return group;
  });
}

/** Deregisters every target of a group that the binding may fill, unless another binding has it. */
async function empty(binding: TargetGroupBinding, reference: string, run: BindingRun): Promise<void> {
  const { account, access, context } = run;
  if (!reference || !isAllowed(account.settings.targetGroupBindings, binding, reference)) return;
  if (![undefined, keyOf(binding)].includes(await holderOf(reference, run))) return;
  run.targetGroups.values.delete(reference);
  const group = await targetGroupOf(reference, run).catch((error: unknown) => {
    if (!(error instanceof AwsInputError)) throw error;
  });
  if (!group) return;
  const { TargetGroupArn: arn = '', TargetGroupName: name = '', TargetType: targetType = '' } = group;
  const nothing = { wanted: () => Promise.resolve([]), allow: () => Promise.resolve() };
  await syncTargets({ arn, name, targetType, ...nothing }, account, access, context);
}

async function allowTraffic(
  binding: TargetGroupBinding,
  targets: readonly Target[],
  targetType: string,
  { watches, account: { settings }, access, context: { read } }: BindingRun,
): Promise<void> {
  const wanted = await permissionsOf(binding, watches, read);
  if (wanted.length === 0) return;
  const hosts = await hostsOf(targets, targetType, watches, read);
  const { ids, error } = await securityGroupsOf(access.query, hosts, settings);
  await authorizeOnTargets(
    ids,
    wanted,
    { description: descriptionFor(settings.clusterName), mayOpen: true },
    access,
  );
  if (error) throw error;
}
