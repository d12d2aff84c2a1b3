import type { IpPermission, SecurityGroup } from '@aws-sdk/client-ec2';
import { refTo } from '../model.ts';
import { backendSgName, TAG } from '../names.ts';
import type { Settings } from '../settings.ts';
import { filters, toPairs, securityGroups, type Query } from './api.ts';
import { step, type AwsAccess, type Step } from './steps.ts';

/** Upstream revokes unused rules that have its own description, so ours must have another. */
const OUR_DESCRIPTION = 'kube-weir.dev/alb=shared';
const UPSTREAM_DESCRIPTION = 'elbv2.k8s.aws/targetGroupBinding=shared';
const SELF = refTo('backend-sg');

interface PortGrant {
  readonly from: number;
  readonly to: number;
  readonly description?: string;
}

/**
 * The security group that all a cluster's load balancers share, and the rules that let it reach targets. Groups
 * deploy concurrently, so its changes are serialised. Its rules only widen, and are deleted with its last user.
 */
export class BackendSg {
  readonly #settings: Settings;
  /** Groups that may be about to attach it, which AWS cannot show yet. */
  readonly #users = new Set<string>();
  /** The rule that a dry run would have left on each group, so that it logs the steps which a real run takes. */
  readonly #dryRunGrants = new Map<string, PortGrant>();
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

  /** `found` is trusted once the group is a user, because nothing deletes it from then on. */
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
    source: string,
    GroupId: string,
    ports: readonly number[],
    { query, run, isDryRun }: AwsAccess,
  ): Promise<unknown> {
    return this.#serially(async () => {
      const [group = {}] = await securityGroups(query, { GroupIds: [GroupId] });
      if (!isDryRun) this.#dryRunGrants.clear();
      const logged = this.#dryRunGrants.get(GroupId);
      const grants = grantsTo(source, group).filter(
        (each) => !logged || each.description !== OUR_DESCRIPTION,
      );
      if (logged) grants.push(logged);
      const durable = grants.filter(({ description }) => description !== UPSTREAM_DESCRIPTION);
      if (ports.every((port) => durable.some(({ from, to }) => from <= port && port <= to))) return;

      const ours = grants.filter(({ description }) => description === OUR_DESCRIPTION);
      const bounds = [...ports, ...ours.flatMap(({ from, to }) => [from, to])];
      const wider = { from: Math.min(...bounds), to: Math.max(...bounds), description: OUR_DESCRIPTION };
      // AWS allows one rule for a port range. Widen ours by a port if it would be the same as upstream's.
      if (grants.some(({ from, to }) => from === wider.from && to === wider.to)) {
        if (wider.to < 65_535) wider.to++;
        else wider.from--;
      }
      const input = { GroupId, IpPermissions: [permissionFor(source, wider)] };
      if (isDryRun) this.#dryRunGrants.set(GroupId, wider);
      await run([
        step(
          'AuthorizeSecurityGroupIngress',
          `${GroupId} ports ${wider.from}-${wider.to} from ${source}`,
          input,
        ),
        ...revoke(source, GroupId, ours),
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
        interfaces.some(({ Description }) => !Description?.startsWith('ELB app/')) ||
        groups
          .flatMap((group) => grantsTo(id, group))
          .some(({ description }) => description !== OUR_DESCRIPTION && description !== UPSTREAM_DESCRIPTION);
      if (isInUse) return;
      const revocations = groups.flatMap((group) => revoke(id, group.GroupId ?? '', grantsTo(id, group)));
      await run([...revocations, step('DeleteSecurityGroup', id, { GroupId: id })]);
    });
  }

  #serially<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#lastChange.then(work);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }
}

function grantsTo(source: string, { IpPermissions = [] }: SecurityGroup): PortGrant[] {
  return IpPermissions.flatMap(({ IpProtocol, FromPort = 0, ToPort = 65_535, UserIdGroupPairs = [] }) => {
    const range =
      IpProtocol === 'tcp' || IpProtocol === '-1' ? { from: FromPort, to: ToPort } : { from: 0, to: 0 };
    return UserIdGroupPairs.filter(({ GroupId }) => GroupId === source).map(({ Description }) => ({
      ...range,
      description: Description,
    }));
  });
}

function permissionFor(GroupId: string, { from, to, description }: PortGrant): IpPermission {
  return {
    IpProtocol: 'tcp',
    FromPort: from,
    ToPort: to,
    UserIdGroupPairs: [{ GroupId, Description: description }],
  };
}

function revoke(source: string, GroupId: string, grants: readonly PortGrant[]): Step[] {
  return grants.map((grant) =>
    step('RevokeSecurityGroupIngress', `${GroupId} ports ${grant.from}-${grant.to} from ${source}`, {
      GroupId,
      IpPermissions: [permissionFor(source, grant)],
    }),
  );
}
