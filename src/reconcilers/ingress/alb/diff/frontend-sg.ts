import { toPairs } from '../aws/api.ts';
import { permissionKey, permissionSteps, portsOf } from '../aws/permissions.ts';
import { step, type Step } from '../aws/steps.ts';
import {
  EVERYWHERE,
  permissionsFor,
  refTo,
  type ActualFrontendSg,
  type Model,
  type Permission,
} from '../model.ts';
import { FRONTEND_SG, frontendSgName, stackTags, type Stack } from '../names.ts';
import { tagSteps } from './tags.ts';

/**
 * The managed security group. A port is narrowed `before` listener rules change, and opened to everyone only
 * `after`, so that no restricted rule is ever exposed. Sources are added before others are revoked.
 */
export function frontendSgChanges(
  model: Model,
  found: ActualFrontendSg | undefined,
  { stack, vpcId }: { stack: Stack; vpcId: string },
): { id: string; before: Step[]; after: Step[] } {
  const id = found?.id ?? refTo(FRONTEND_SG);
  const name = frontendSgName(stack);
  const tags = { ...model.tags, ...stackTags(stack, FRONTEND_SG) };
  const input = { GroupName: name, VpcId: vpcId, Description: 'Lets clients reach a load balancer' };
  const TagSpecifications = [{ ResourceType: 'security-group' as const, Tags: toPairs(tags) }];
  const subjects = Object.keys(model.tags).map((key) => `tags ${key}`);
  const before = found
    ? tagSteps(id, name, found.tags, tags)
    : [step('CreateSecurityGroup', name, { ...input, TagSpecifications }, { creates: id, subjects })];
  const after: Step[] = [];

  const [wantedOn, presentOn] = [
    Map.groupBy(model.inboundRules, portsOf),
    Map.groupBy(found?.inboundRules ?? [], portsOf),
  ];
  const listening = new Set(model.listeners.flatMap((each) => permissionsFor(each, [''])).map(portsOf));
  for (const ports of new Set([...wantedOn.keys(), ...presentOn.keys()])) {
    const [wanted, present] = [wantedOn.get(ports) ?? [], presentOn.get(ports) ?? []];
    // A rule for several ports may cover one that is being narrowed, so it does not wait.
    const isClosing = !listening.has(ports) && present.some(({ from, to }) => from === to);
    const isOpeningUp = present.length > 0 && wanted.some(({ source }) => EVERYWHERE.includes(source));
    (isClosing || isOpeningUp ? after : before).push(...inboundSteps({ id, name }, present, wanted));
  }
  return { id, before, after };
}

/** Turns some rules of a security group into others. It adds before it revokes. */
export function inboundSteps(
  group: { id: string; name: string },
  present: readonly Permission[],
  wanted: readonly Permission[],
): Step[] {
  const subjects = [...new Set(wanted.map(({ from }) => `inbound-cidrs ${from}`))];
  return [
    ...permissionSteps('authorize', group, without(wanted, present), subjects),
    ...permissionSteps('revoke', group, without(present, wanted), subjects),
  ];
}

function without(permissions: readonly Permission[], others: readonly Permission[]): Permission[] {
  const seen = new Set(others.map(permissionKey));
  return permissions.filter((each) => !seen.has(permissionKey(each)) && seen.add(permissionKey(each)));
}
