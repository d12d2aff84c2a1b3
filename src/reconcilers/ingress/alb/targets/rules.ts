// Rules on the security groups of targets that name their ports and sources exactly. A description marks the owner.
import { keyOf } from '../../../../streams/index.ts';
import { includesNamespace } from '../../groups/grants.ts';
import { filters, securityGroups } from '../aws/api.ts';
import { permissionKey, permissionsIn, permissionSteps } from '../aws/permissions.ts';
import type { AwsAccess } from '../aws/steps.ts';
import { covers, narrowedTo } from '../cidrs.ts';
import type { Permission } from '../model.ts';
import { digest, SERVICE_FINALIZER, serviceStackId, stackId, UPSTREAM_RULE, type Stack } from '../names.ts';
import { hasOwnFinalizer } from '../services/annotations.ts';
import type { Settings } from '../settings.ts';
import type { StackRun } from '../stack-run.ts';
import { byFinalizer } from '../watches.ts';
import type { Binding, TargetRule } from './bindings.ts';

type Rights = Pick<Settings, 'disableNlbSgNamespaces'>;

/** Such a rule opens its port on every node and pod that has the security group, so a Service needs a right to it. */
export function mayOpenPorts(stack: Stack, { disableNlbSgNamespaces }: Rights): boolean {
  return includesNamespace(disableNlbSgNamespaces, namespaceOf(stack));
}

export function howToAllow(stack: Stack): string {
  return `To allow that, add ${namespaceOf(stack)} to alb.disableNlbSgNamespaces`;
}

function namespaceOf({ name }: Stack): string {
  return name.split('/')[0] ?? '';
}

export function descriptionOf({ cluster, name }: Stack): string {
  return `kube-weir.dev/service=${digest(`${cluster} ${name}`)}`;
}

export function permissionsFrom(rules: readonly TargetRule[], targetPorts: readonly number[]): Permission[] {
  return rules.flatMap(({ protocol, source, port }) =>
    (port ? [port] : targetPorts).map((each) => ({ protocol, source, from: each, to: each })),
  );
}

/**
 * A rule that is there already serves, whoever made it. One of upstream's becomes ours, so that we can revoke it.
 * Without `mayOpen` it adds no rule, and returns the permissions that stay closed.
 */
export async function authorizeOnTargets(
  GroupIds: string[],
  permissions: readonly Permission[],
  { description, mayOpen }: { readonly description: string; readonly mayOpen: boolean },
  { query, run }: AwsAccess,
): Promise<Permission[]> {
  if (GroupIds.length === 0 || permissions.length === 0) return [];
  const wanted = distinct(permissions).map((each) => ({ ...each, description }));
  const closed = [];
  for (const group of await securityGroups(query, { GroupIds })) {
    const rules = permissionsIn(group);
    const present = new Map(rules.map((each) => [permissionKey(each), each.description]));
    const missing = wanted.filter((each) => !present.has(permissionKey(each)));
    const adopted = wanted.filter((each) => present.get(permissionKey(each)) === UPSTREAM_RULE);
    if (!mayOpen) closed.push(...missing.filter((each) => !isOpen(each, rules)));
    const target = { id: group.GroupId };
    await run([
      ...permissionSteps('authorize', target, mayOpen ? missing : []),
      ...permissionSteps('describeAs', target, adopted),
    ]);
  }
  return distinct(closed);
}

/**
 * Revokes the stack's rules that it no longer needs. What it or another stack still needs of one stays open.
 * Returns false if that is not known yet, and the stack is then woken when it is.
 */
export async function revokeFromTargets(run: StackRun): Promise<boolean> {
  const { stack, account, access, bindings, context } = run;
  const description = descriptionOf(stack);
  for (const group of await securityGroups(access.query, filters({ 'vpc-id': account.settings.vpcId }))) {
    const present = permissionsIn(group);
    const own = present.filter((each) => each.description === description);
    if (own.length === 0) continue;
    const neededNow = (): Map<string, Permission> => {
      const all = [...context.read.input(bindings).values()];
      const parts = neededParts(own, present, stack, all, account.settings);
      return new Map(parts.map((each) => [permissionKey(each), each]));
    };
    const before = neededNow();
    if (own.every((rule) => before.get(permissionKey(rule))?.description === description)) continue;
    if (!(await areServicesBound(run))) return false;
    const needed = neededNow();
    const presentKeys = new Set(present.map(permissionKey));
    const narrower = [...needed].flatMap(([key, part]) => (presentKeys.has(key) ? [] : part));
    const unused = own.filter((rule) => !needed.has(permissionKey(rule)));
    const passed = own
      .flatMap((rule) => needed.get(permissionKey(rule)) ?? [])
      .filter((each) => each.description !== description);
    const target = { id: group.GroupId };
    const steps = [
      ...permissionSteps('authorize', target, narrower),
      ...permissionSteps('revoke', target, unused),
      ...permissionSteps('describeAs', target, passed),
    ];
    await access.run(steps);
  }
  return true;
}

/** After a start, a Service that has not run yet may need a rule, and may lack the right to add it again. */
async function areServicesBound({ watches, boundStacks, context: { read } }: StackRun): Promise<boolean> {
  const ids = await read.list(watches.services, byFinalizer, SERVICE_FINALIZER, (each) =>
    hasOwnFinalizer(each) ? [serviceStackId(keyOf(each))] : [],
  );
  return !(await Promise.all(ids.flat().map((id) => read.get(boundStacks, id)))).includes(undefined);
}

/** The parts of a stack's rules that some stack needs, each with that stack's description. Its own come last. */
function neededParts(
  rules: readonly Permission[],
  present: readonly Permission[],
  owner: Stack,
  bindings: readonly Binding[],
  rights: Rights,
): Permission[] {
  const { own = [], others = [] } = Object.groupBy(bindings, ({ stack }) =>
    stackId(stack) === stackId(owner) ? 'own' : 'others',
  );
  const inherited = others.flatMap(({ stack, targetRules = [] }) =>
    rules.flatMap((rule) =>
      targetRules
        .filter((wanted) => isForPortOf(rule, wanted))
        // A named port may not be this one, so it is no reason to add a rule.
        .filter(({ port, source }) => (port ? covers(rule.source, source) : rule.source === source))
        .map(({ source }) => ({ ...rule, source, description: descriptionOf(stack) })),
    ),
  );
  const wanted = own.flatMap(({ targetRules = [] }) => targetRules);
  const mayOpen = mayOpenPorts(owner, rights);
  // While an edit asks for what stays closed, the old ports stay open, so that the edit can be undone.
  const keepsPorts = !mayOpen && permissionsFrom(wanted, []).some((each) => !isOpen(each, present));
  const kept = rules.flatMap((rule) => {
    const sources = wanted
      .filter((each) => keepsPorts || isForPortOf(rule, each))
      .map(({ source }) => source);
    // With the right, the targets queue adds the rules that replace this one.
    return mayOpen ? (sources.includes(rule.source) ? rule : []) : narrowedTo(sources, [rule]);
  });
  return [...inherited, ...kept];
}

function isForPortOf(rule: Permission, { protocol, port = rule.from }: TargetRule): boolean {
  return protocol === rule.protocol && port === rule.from;
}

function isOpen({ protocol, from, to, source }: Permission, rules: readonly Permission[]): boolean {
  return rules.some(
    (rule) =>
      (rule.protocol === '-1' || (rule.protocol === protocol && rule.from <= from && to <= rule.to)) &&
      rule.source.includes('/') &&
      covers(rule.source, source),
  );
}

function distinct(permissions: readonly Permission[]): Permission[] {
  return [...new Map(permissions.map((each) => [permissionKey(each), each])).values()];
}
