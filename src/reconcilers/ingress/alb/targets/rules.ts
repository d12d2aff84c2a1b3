// Rules on the security groups of targets that name their ports and sources exactly. A description marks the owner.
import { filters, securityGroups } from '../aws/api.ts';
import { permissionKey, permissionsIn, permissionSteps } from '../aws/permissions.ts';
import type { AwsAccess } from '../aws/steps.ts';
import type { Permission } from '../model.ts';
import { digest, stackId, UPSTREAM_RULE, type Stack } from '../names.ts';
import type { StackRun } from '../stack-run.ts';
import type { Binding, TargetRule } from './bindings.ts';

export function descriptionOf({ cluster, name }: Stack): string {
  return `kube-weir.dev/service=${digest(`${cluster} ${name}`)}`;
}

export function permissionsFrom(rules: readonly TargetRule[], targetPorts: readonly number[]): Permission[] {
  return rules.flatMap(({ protocol, source, port }) =>
    (port ? [port] : targetPorts).map((each) => ({ protocol, source, from: each, to: each })),
  );
}

/** A rule that is there already serves, whoever made it. One of upstream's becomes ours, so that we can revoke it. */
export async function authorizeOnTargets(
  GroupIds: string[],
  permissions: readonly Permission[],
  description: string,
  { query, run }: AwsAccess,
): Promise<void> {
  if (GroupIds.length === 0 || permissions.length === 0) return;
  const wanted = [
    ...new Map(permissions.map((each) => [permissionKey(each), { ...each, description }])).values(),
  ];
  for (const group of await securityGroups(query, { GroupIds })) {
    const present = new Map(permissionsIn(group).map((each) => [permissionKey(each), each.description]));
    const missing = wanted.filter((each) => !present.has(permissionKey(each)));
    const adopted = wanted.filter((each) => present.get(permissionKey(each)) === UPSTREAM_RULE);
    const target = { id: group.GroupId };
    await run([
      ...permissionSteps('authorize', target, missing),
      ...permissionSteps('describeAs', target, adopted),
    ]);
  }
}

/** Revokes the stack's rules that it no longer needs. One that another stack needs passes to that stack. */
export async function revokeFromTargets({
  stack,
  account,
  access,
  bindings,
  context,
}: StackRun): Promise<void> {
  const groups = await securityGroups(access.query, filters({ 'vpc-id': account.settings.vpcId }));
  const all = [...context.read.input(bindings).values()];
  for (const group of groups) {
    const [passed, unused]: [Permission[], Permission[]] = [[], []];
    for (const rule of permissionsIn(group).filter(
      ({ description }) => description === descriptionOf(stack),
    )) {
      const users = all.filter((binding) => needs(binding, rule)).map((binding) => binding.stack);
      if (users.some((each) => stackId(each) === stackId(stack))) continue;
      if (users[0]) passed.push({ ...rule, description: descriptionOf(users[0]) });
      else unused.push(rule);
    }
    const target = { id: group.GroupId };
    await access.run([
      ...permissionSteps('revoke', target, unused),
      ...permissionSteps('describeAs', target, passed),
    ]);
  }
}

function needs({ targetRules = [] }: Binding, permission: Permission): boolean {
  return permissionsFrom(targetRules, [permission.from]).some(
    (each) => permissionKey(each) === permissionKey(permission),
  );
}
