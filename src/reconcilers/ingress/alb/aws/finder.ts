import type { RouteTable, Subnet } from '@aws-sdk/client-ec2';
import type { KeyAlgorithm } from '@aws-sdk/client-acm';
import type { TargetGroup } from '@aws-sdk/client-elastic-load-balancing-v2';
import { asError, type Clock } from '../../../../streams/index.ts';
import type { AwsLookups } from '../manifests/lookups.ts';
import { AwsInputError } from '../aws-input-error.ts';
import type { Model } from '../model.ts';
import type { Settings } from '../settings.ts';
import { ExpiringCache } from './expiring-cache.ts';
import { filters, fromPairs, securityGroups, type Query } from './api.ts';

const keyTypes: KeyAlgorithm[] = [
  'RSA_1024',
  'RSA_2048',
  'RSA_3072',
  'RSA_4096',
  'EC_prime256v1',
  'EC_secp384r1',
  'EC_secp521r1',
];
const CLUSTER_TAG = 'kubernetes.io/cluster/';
const MIN_FREE_ADDRESSES = 8;

interface Certificate {
  readonly arn: string;
  readonly names: readonly string[];
}

export interface ResourceFinder extends AwsLookups {
  discoverSubnets(model: Pick<Model, 'scheme' | 'addressType' | 'network'>): Promise<string[]>;
  /** The IPv4 and IPv6 CIDRs of each subnet, by its id. */
  subnetRanges(ids: readonly string[]): Promise<Map<string, string[]>>;
  vpcRanges(id?: string): Promise<string[]>;
}

/** Looks up resources by name or by discovery. The caches are shared, and each run brings its own `query`. */
export function finderFor({ vpcId, clusterName }: Settings, clock: Clock): (query: Query) => ResourceFinder {
  const issued = new ExpiringCache<Certificate[]>(clock, 1);
  const ids = new ExpiringCache<string>(clock, 1);
  const ranges = new ExpiringCache<string[]>(clock, 10);

  return (query) => {
    const subnetsWith = (wanted: Parameters<typeof filters>[0]): Promise<Subnet[]> =>
      query('DescribeSubnets', filters({ 'vpc-id': vpcId, ...wanted }), (page) => page.Subnets);
    const only = (
      what: string,
      name: string,
      find: () => Promise<(string | undefined)[]>,
      where = vpcId,
    ): Promise<string> =>
      ids.get(`${what} ${name}`, async () => {
        const [id, ...more] = await find();
        if (!id || more.length > 0)
          throw new AwsInputError(`${id ? 'more than one' : 'no'} ${what} in ${where} is called ${name}`);
        return id;
      });
    const byIdOrName = (name: string, prefix: string, idFilter: string): Record<string, string> => {
      const isId = new RegExp(`^${prefix}-[0-9a-f]+$`).test(name);
      return { [isId ? idFilter : 'tag:Name']: name.replace(/[*?\\]/g, '\\$&') };
    };
    const subnetId = (name: string): Promise<string> =>
      only('subnet', name, async () =>
        (await subnetsWith(byIdOrName(name, 'subnet', 'subnet-id'))).map((each) => each.SubnetId),
      );
    const securityGroupId = (name: string): Promise<string> =>
      only('security group', name, async () => {
        const input = filters({ 'vpc-id': vpcId, ...byIdOrName(name, 'sg', 'group-id') });
        return (await securityGroups(query, input)).map((each) => each.GroupId);
      });

    return {
      subnets: (names) => Promise.all(names.map(subnetId)),
      securityGroups: (names) => Promise.all(names.map(securityGroupId)),
      targetGroup: (name) =>
        only('target group', name, async () =>
          (await findTargetGroups(query, name)).map((each) => each.TargetGroupArn),
        ),
      trustStore: (name) =>
        only(
          'trust store',
          name,
          () =>
            query('DescribeTrustStores', { Names: [name] }, (page) =>
              page.TrustStores?.map((each) => each.TrustStoreArn),
            ).catch(noneIfNotFound),
          'the region',
        ),
      webAcl: (name) =>
        only(
          'web ACL',
          name,
          () =>
            query('ListWebACLs', { Scope: 'REGIONAL' }, (page) =>
              page.WebACLs?.filter(({ Name }) => Name === name).map(({ ARN }) => ARN),
            ),
          'the region',
        ),
      taggedSubnets: async (tags) => {
        const found = await subnetsWith(
          Object.fromEntries(Object.entries(tags).map(([key, values]) => [`tag:${key}`, values])),
        );
        return onePerZone(found, clusterName, 'with the tags that its class names');
      },
      discoverSubnets: async ({ scheme, addressType, network }) => {
        const role = scheme === 'internal' ? 'kubernetes.io/role/internal-elb' : 'kubernetes.io/role/elb';
        const all = await subnetsWith({});
        let found = all.filter(({ Tags }) => ['1', ''].includes(fromPairs(Tags)[role] ?? 'none'));
        if (found.length === 0) {
          const tables = await query(
            'DescribeRouteTables',
            filters({ 'vpc-id': vpcId }),
            (page) => page.RouteTables,
          );
          found = all.filter((subnet) => isPublic(subnet, tables) === (scheme !== 'internal'));
        }
        const usable = found.filter(
          (each) => addressType === 'ipv4' || each.Ipv6CidrBlockAssociationSet?.length,
        );
        return onePerZone(
          usable,
          clusterName,
          `for an ${scheme} ${addressType} load balancer: tag them ${role}=1`,
          network ? 1 : 2,
        );
      },
      subnetRanges: async (subnetIds) => {
        const load = async (id: string): Promise<string[]> =>
          (await subnetsWith({ 'subnet-id': id })).flatMap((each) => cidrsIn([each], each));
        return new Map(
          await Promise.all(subnetIds.map(async (id) => [id, await ranges.get(id, () => load(id))] as const)),
        );
      },
      vpcRanges: (id = vpcId) =>
        ranges.get(id, () =>
          query('DescribeVpcs', { VpcIds: [id] }, ({ Vpcs }) =>
            Vpcs?.flatMap((each) => cidrsIn(each.CidrBlockAssociationSet ?? [], each)),
          ),
        ),
      certificates: async (hosts) => {
        const all = hosts.length > 0 ? await issued.get('', () => listCertificates(query)) : [];
        const arns = hosts.flatMap((host) => {
          const matches = all.filter(
            ({ names }) => names.includes(host) || names.includes(host.replace(/^[^.]+/, '*')),
          );
          if (matches.length === 0) throw new AwsInputError(`no issued certificate in ACM covers ${host}`);
          return matches.map(({ arn }) => arn);
        });
        return [...new Set(arns)].sort();
      },
    };
  };
}

/** By ARN or name. */
export function findTargetGroups(query: Query, reference: string): Promise<TargetGroup[]> {
  const input = reference.startsWith('arn:') ? { TargetGroupArns: [reference] } : { Names: [reference] };
  return query('DescribeTargetGroups', input, (page) => page.TargetGroups).catch(noneIfNotFound);
}

function cidrsIn(
  ipv4: readonly { CidrBlock?: string }[],
  { Ipv6CidrBlockAssociationSet: ipv6 = [] }: { Ipv6CidrBlockAssociationSet?: { Ipv6CidrBlock?: string }[] },
): string[] {
  return [
    ...ipv4.flatMap((each) => each.CidrBlock ?? []),
    ...ipv6.flatMap((each) => each.Ipv6CidrBlock ?? []),
  ];
}

function noneIfNotFound(error: unknown): never[] {
  if (/^((TargetGroup|TrustStore)NotFound|Validation)/.test(asError(error).name)) return [];
  throw error;
}

async function listCertificates(query: Query): Promise<Certificate[]> {
  const summaries = await query(
    'ListCertificates',
    { CertificateStatuses: ['ISSUED'], Includes: { keyTypes } },
    (page) => page.CertificateSummaryList,
  );
  const certificates = [];
  for (const summary of summaries) {
    const { CertificateArn = '', SubjectAlternativeNameSummaries: listed } = summary;
    const names =
      listed && !summary.HasAdditionalSubjectAlternativeNames
        ? listed
        : await query(
            'DescribeCertificate',
            { CertificateArn },
            (page) => page.Certificate?.SubjectAlternativeNames,
          );
    certificates.push({ arn: CertificateArn, names: names.map((name) => name.toLowerCase()) });
  }
  return certificates;
}

function isPublic({ SubnetId }: Subnet, tables: readonly RouteTable[]): boolean {
  const table =
    tables.find(({ Associations }) => Associations?.some((each) => each.SubnetId === SubnetId)) ??
    tables.find(({ Associations }) => Associations?.some(({ Main }) => Main));
  return table?.Routes?.some(({ GatewayId }) => GatewayId?.startsWith('igw-')) ?? false;
}

function onePerZone(subnets: readonly Subnet[], cluster: string, purpose: string, minZones = 2): string[] {
  const clustersOf = ({ Tags }: Subnet): string[] =>
    Object.keys(fromPairs(Tags)).filter((key) => key.startsWith(CLUSTER_TAG));
  const isOurs = (subnet: Subnet): boolean => clustersOf(subnet).includes(CLUSTER_TAG + cluster);
  const bestLast = subnets
    .filter(
      (each) =>
        (each.AvailableIpAddressCount ?? 0) >= MIN_FREE_ADDRESSES &&
        (isOurs(each) || clustersOf(each).length === 0),
    )
    .sort(
      (a, b) => Number(isOurs(a)) - Number(isOurs(b)) || ((a.SubnetId ?? '') < (b.SubnetId ?? '') ? 1 : -1),
    );
  const chosen = new Map(bestLast.map(({ AvailabilityZone, SubnetId = '' }) => [AvailabilityZone, SubnetId]));
  if (chosen.size < minZones)
    throw new AwsInputError(`found no usable subnets ${minZones > 1 ? 'in two zones ' : ''}${purpose}`, [
      'scheme',
      'ip-address-type',
    ]);
  return [...chosen.values()].sort();
}
