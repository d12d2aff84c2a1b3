import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { InputError, textValue, type Service } from '../../../../streams/index.ts';
import { entriesUnder, ExactAnnotations } from '../manifests/annotations.ts';
import {
  attributes,
  balancerNameSchema,
  cidr,
  cidrs,
  listOf,
  names,
  prefixLists,
  problemWithTags,
} from '../manifests/values.ts';
import { FIXED_LIMITS, type Attributes, type Model, type NetworkOptions } from '../model.ts';
import { listenerName, withKeyDigests } from '../names.ts';
import { SCHEMES, type Settings } from '../settings.ts';
import {
  DOMAIN,
  SERVICE_PREFIX,
  serviceAnnotationsOf,
  SOURCE_RANGES,
  unimplementedIn,
} from './annotations.ts';
import { portsOf, type ParsedPort } from './ports.ts';

/** The fixed addresses that a Service asks for, by their annotations. */
export type Addresses = Partial<Record<keyof typeof ADDRESS_LISTS, readonly string[]>>;

/** All that a Service asks for, as plain data. Subnets and security groups are as it names them. */
export interface ParsedService
  extends
    Pick<Model, 'addressType' | 'subnets' | 'securityGroups' | 'attributes' | 'tags'>,
    Partial<Pick<Model, 'name' | 'scheme'>>,
    Omit<NetworkOptions, 'mappings'> {
  readonly ports: readonly ParsedPort[];
  readonly addresses: Addresses;
  /** CIDRs and prefix lists. Empty means everyone. */
  readonly sources: readonly string[];
  readonly disablesSecurityGroups: boolean;
  readonly managesBackendRules?: boolean;
  readonly allowsPathMtu: boolean;
  readonly ignored: readonly string[];
  readonly warnings: readonly string[];
}

const onOrOff = textValue.choice(['on', 'off']);
const ADDRESS_LISTS = {
  'eip-allocations': listOf(z.string().regex(/^eipalloc-[0-9a-f]+$/, 'is not the id of an allocation')),
  'private-ipv4-addresses': listOf(z.ipv4()),
  'ipv6-addresses': listOf(z.ipv6().transform((text) => ipaddr.IPv6.parse(text).toString())),
  // Not a list of the usual kind, because `auto_assigned` may repeat.
  'source-nat-ipv6-prefixes': z
    .string()
    .transform((text) => text.split(',').flatMap((each) => each.trim() || []))
    .pipe(z.array(z.union([z.literal('auto_assigned'), z.cidrv6()], 'must be a CIDR or auto_assigned'))),
};

/** Throws an `InputError` at the first mistake. */
export function parseService(service: Service, settings: Settings): ParsedService {
  const ignored = [
    ...unimplementedIn(service),
    ...(service.spec?.loadBalancerIP ? ['spec.loadBalancerIP'] : []),
  ];
  const annotations = serviceAnnotationsOf(service);
  const ownTags = annotations.get('additional-resource-tags', textValue.pairs) ?? {};
  const problem = problemWithTags(ownTags);
  if (problem) throw annotations.invalid('additional-resource-tags', problem);
  const tags = withKeyDigests({ ...ownTags, ...settings.defaultTags });
  const ports = portsOf({ service, annotations, settings, tags });
  const addresses = Object.entries(ADDRESS_LISTS).map(
    ([name, schema]) => [name, annotations.get(name, schema)] as const,
  );
  const parsed = {
    name: annotations.get('name', balancerNameSchema),
    scheme: schemeOf(annotations),
    addressType: annotations.get('ip-address-type', textValue.choice(['ipv4', 'dualstack'])) ?? 'ipv4',
    subnets: annotations.get('subnets', names),
    addresses: Object.fromEntries(addresses.filter(([, list]) => list)),
    sourceNat: annotations.get('enable-prefix-for-ipv6-source-nat', onOrOff) ?? 'off',
    securityGroups: annotations.get('security-groups', names),
    disablesSecurityGroups: annotations.get('disable-nlb-sg', textValue.boolean) ?? false,
    managesBackendRules: annotations.get('manage-backend-security-group-rules', textValue.boolean),
    privateLinkRules: annotations.get('inbound-sg-rules-on-private-link-traffic', onOrOff),
    allowsPathMtu: annotations.get('enable-icmp-for-path-mtu-discovery', onOrOff) === 'on',
    sources: sourcesOf(service),
    attributes: attributesOf(annotations),
    tags,
    ports,
    ignored,
    warnings: warningsOf(annotations, ports),
  };
  checkCombinations(parsed, annotations);
  return parsed;
}

export function sourcesOf(service: Service): string[] {
  const inSpec = service.spec?.loadBalancerSourceRanges?.map((text) => {
    const parsed = cidr.safeParse(text).data;
    if (!parsed) throw new InputError(`spec.loadBalancerSourceRanges: ${text} is not a CIDR`);
    return parsed;
  });
  const ranges = inSpec?.length
    ? inSpec
    : new ExactAnnotations(DOMAIN, [entriesUnder(DOMAIN, service)]).get(SOURCE_RANGES, cidrs);
  const lists = serviceAnnotationsOf(service).get('security-group-prefix-lists', prefixLists);
  return [...new Set([...(ranges ?? []), ...(lists ?? [])])];
}

function schemeOf(annotations: ExactAnnotations): Model['scheme'] | undefined {
  const scheme = annotations.get('scheme', textValue.choice(SCHEMES));
  const isInternal = scheme ? undefined : annotations.get('internal', textValue.boolean);
  return isInternal === undefined ? scheme : isInternal ? 'internal' : 'internet-facing';
}

/** The older annotations win over `attributes`. */
function attributesOf(annotations: ExactAnnotations): Attributes {
  const logs = annotations.get('access-log-enabled', textValue.boolean) && {
    'access_logs.s3.enabled': 'true',
    'access_logs.s3.bucket': annotations.values.get('access-log-s3-bucket-name'),
    'access_logs.s3.prefix': annotations.values.get('access-log-s3-bucket-prefix'),
  };
  const crossZone = annotations.get('cross-zone-load-balancing-enabled', textValue.boolean);
  const older = Object.entries({ ...logs, 'load_balancing.cross_zone.enabled': crossZone?.toString() });
  return {
    ...annotations.get('attributes', attributes),
    ...Object.fromEntries(older.flatMap(([key, value]) => (value ? [[key, value] as const] : []))),
  };
}

function checkCombinations(parsed: ParsedService, annotations: ExactAnnotations): void {
  const { addressType, addresses, sourceNat, ports, securityGroups, disablesSecurityGroups } = parsed;
  const needsIpv6 =
    (ports.some(({ targetGroup }) => targetGroup.shape.IpAddressType === 'ipv6') && 'an IPv6 Service') ||
    (addresses['ipv6-addresses'] && 'ipv6-addresses') ||
    (sourceNat === 'on' && 'source NAT');
  if (needsIpv6 && addressType === 'ipv4')
    throw annotations.invalid('ip-address-type', `must be dualstack for ${needsIpv6}`);
  if (addresses['source-nat-ipv6-prefixes'] && sourceNat === 'off')
    throw annotations.invalid('enable-prefix-for-ipv6-source-nat', 'must be on for source-nat-ipv6-prefixes');
  if (securityGroups && disablesSecurityGroups)
    throw annotations.invalid('security-groups', 'has no effect with disable-nlb-sg');
  if (securityGroups && limitsSources(parsed))
    throw annotations.invalid(
      'security-groups',
      'source ranges and prefix lists have no effect beside it: use one or the other',
    );
  if (
    ports.reduce((sum, { listener }) => sum + listener.certificates.slice(1).length, 0) >
    FIXED_LIMITS.certificates
  )
    throw annotations.invalid(
      'ssl-cert',
      `a load balancer has room for ${FIXED_LIMITS.certificates} beside each port's first`,
    );
}

/** Charts often spell out that everyone is allowed. */
export function limitsSources({ sources }: Pick<ParsedService, 'sources'>): boolean {
  return sources.length > 0 && !sources.includes('0.0.0.0/0');
}

function warningsOf(annotations: ExactAnnotations, ports: readonly ParsedPort[]): string[] {
  const hasTls = ports.some(({ listener }) => listener.protocol === 'TLS');
  const perPort = new Set(
    ports.flatMap(({ listener }) => [
      `listener-attributes.${listenerName(listener)}`,
      `target-group-attributes.${listener.port}`,
    ]),
  );
  const whyUnused = (name: string): string | false =>
    (/^(ssl-|alpn-)/.test(name) && !hasTls && 'no port has TLS, which needs ssl-cert and a TCP port') ||
    (/^(listener|target-group)-attributes\./.test(name) &&
      !perPort.has(name) &&
      'the Service has no such port') ||
    (name === 'internal' &&
      annotations.values.has('scheme') &&
      isContradicted(annotations) &&
      'scheme wins over it');
  return [...annotations].flatMap(([name]) => {
    const why = whyUnused(name);
    return why ? `${SERVICE_PREFIX}${name} has no effect: ${why}` : [];
  });
}

function isContradicted(annotations: ExactAnnotations): boolean {
  return (
    textValue.boolean.safeParse(annotations.values.get('internal')).data !==
    (schemeOf(annotations) === 'internal')
  );
}
