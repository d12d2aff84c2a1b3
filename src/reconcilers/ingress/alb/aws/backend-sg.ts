import type { SecurityGroup } from '@aws-sdk/client-ec2';
import { refTo, type Permission } from '../model.ts';
import { backendSgName, TAG, UPSTREAM_RULE } from '../names.ts';
import type { Settings } from '../settings.ts';
import { filters, toPairs, securityGroups, type Query } from './api.ts';
import { permissionsIn, permissionSteps } from './permissions.ts';
import { step, type AwsAccess } from './steps.ts';

/** Upstream revokes unused rules that have its own description, so ours must have another. */
const OUR_DESCRIPTION = 'kube-weir.dev/alb=shared';
const SELF = refTo('backend-sg');

/**
 * The security group that all a cluster's load balancers share, and the rules that let it reach targets. Stacks
 * deploy concurrently, so its changes are serialised. Its rules only widen, and are deleted with its last user.
 */
export class BackendSg {
  readonly #settings: Settings;
  /** Stacks that may be about to attach it, which AWS cannot show yet. */
  readonly #users = new Set<string>();
  /** The rule that a dry run would have left on each group, so that it logs the steps which a real run takes. */
  readonly #dryRunGrants = new Map<string, Permission>();
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async find(query: Query): Promise<string | undefined> {
    const { backendSecurityGroup, vpcId, clusterName } = this.#settings;
    if (backendSecurityGroup) return backendSecurityGroup;
    const wanted = {
      'vpc-id': vpcId,
      [`tag:${TAG.cluster}`]: clusterName,
      [`tag:${TAG.shared}`]: 'backend-sg',
    };
    return (await securityGroups(query, filters(wanted)))[0]?.GroupId;
  }

  /** `found` is trusted once the stack is a user, because nothing deletes it from then on. */
  async acquire(user: string, found: string | undefined, { query, run }: AwsAccess): Promise<string> {
    if (found && this.#users.has(user)) return found;
    const { clusterName, vpcId, defaultTags } = this.#settings;
    const GroupName = backendSgName(clusterName);
    const Tags = toPairs({ ...defaultTags, [TAG.cluster]: clusterName, [TAG.shared]: 'backend-sg' });
    const input = { GroupName, VpcId: vpcId, Description: 'Lets load balancers reach their targets' };
    const create = step(
      'CreateSecurityGroup',
      GroupName,
      { ...input, TagSpecifications: [{ ResourceType: 'security-group', Tags }] },
      { creates: SELF },
    );
    return this.#serially(async () => {
      this.#users.add(user);
      return (await this.find(query)) ?? (await run([create])).get(SELF) ?? SELF;
    });
  }

  leave(user: string): void {
    this.#users.delete(user);
  }

  /** Lets `source` reach these ports through a target's security group. */
  open(
    { source, protocol }: Pick<Permission, 'source' | 'protocol'>,
    GroupId: string,
    ports: readonly number[],
    { query, run, isDryRun }: AwsAccess,
  ): Promise<unknown> {
    return this.#serially(async () => {
      const [group = {}] = await securityGroups(query, { GroupIds: [GroupId] });
      if (!isDryRun) this.#dryRunGrants.clear();
      const logged = this.#dryRunGrants.get(`${GroupId} ${protocol}`);
      const grants = grantsTo(source, group).filter(
        (each) =>
          [protocol, '-1'].includes(each.protocol) && (!logged || each.description !== OUR_DESCRIPTION),
      );
      if (logged) grants.push(logged);
      // Upstream's rules, and those of a binding, may be revoked at any time.
      const durable = grants.filter(
        ({ description }) =>
          description !== UPSTREAM_RULE && !description?.startsWith('kube-weir.dev/bindings='),
      );
      if (ports.every((port) => durable.some(({ from, to }) => from <= port && port <= to))) return;

      const ours = grants.filter(({ description }) => description === OUR_DESCRIPTION);
      const bounds = [...ports, ...ours.flatMap(({ from, to }) => [from, to])];
      const wider = {
        source,
        protocol,
        from: Math.min(...bounds),
        to: Math.max(...bounds),
        description: OUR_DESCRIPTION,
      };
      // AWS allows one rule for a port range. Widen ours by a port if it would be the same as upstream's.
      if (grants.some(({ from, to }) => from === wider.from && to === wider.to)) {
        if (wider.to < 65_535) wider.to++;
        else wider.from--;
      }
      if (isDryRun) this.#dryRunGrants.set(`${GroupId} ${protocol}`, wider);
      const target = { id: GroupId };
      await run([
        ...permissionSteps('authorize', target, [wider]),
        ...permissionSteps('revoke', target, ours),
      ]);
    });
  }

  /** Deletes it, with its rules, if nothing else uses it. `isWantedByServices` checks for upstream's NLBs. */
  release(
    user: string,
    isWantedByServices: () => Promise<boolean>,
    { query, run }: AwsAccess,
  ): Promise<unknown> {
    return this.#serially(async () => {
      this.leave(user);
      const id =
        this.#users.size > 0 || this.#settings.backendSecurityGroup ? undefined : await this.find(query);
      if (!id || (await isWantedByServices())) return;
      const [balancers, interfaces, groups] = await Promise.all([
        query('DescribeLoadBalancers', {}, (page) => page.LoadBalancers),
        query('DescribeNetworkInterfaces', filters({ 'group-id': id }), (page) => page.NetworkInterfaces),
        securityGroups(query, filters({ 'ip-permission.group-id': id })),
      ]);
      const isInUse =
        balancers.some(({ SecurityGroups }) => SecurityGroups?.includes(id)) ||
        // The interfaces of a deleted load balancer linger for a while, and do not count.
        interfaces.some(({ Description }) => !/^ELB (app|net)\//.test(Description ?? '')) ||
        groups
          .flatMap((group) => grantsTo(id, group))
          .some(({ description }) => description !== OUR_DESCRIPTION && description !== UPSTREAM_RULE);
      if (isInUse) return;
      const revocations = groups.flatMap((group) =>
        permissionSteps('revoke', { id: group.GroupId }, grantsTo(id, group)),
      );
      await run([...revocations, step('DeleteSecurityGroup', id, { GroupId: id })]);
    });
  }

  #serially<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#lastChange.then(work);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }
}

function grantsTo(source: string, group: SecurityGroup): Permission[] {
  return permissionsIn(group).filter((each) => each.source === source);
}
