import * as z from 'zod';
import { InputError, textValue, type Ingress } from '../../../../streams/index.ts';
import type { Protocol } from '../model.ts';
import type { Tags } from '../names.ts';
import { ADDRESS_TYPES, SCHEMES } from '../settings.ts';
import { json, jsonPort, portNumber, PREFIX, type AlbAnnotations } from './annotations.ts';
import { asMap, type Params } from './params.ts';
import { listenerAttributeOptions, mutualAuthOptions, type Ports } from './listener-options.ts';
import type { AwsLookups } from './lookups.ts';
import {
  arns,
  attributes,
  balancerNameSchema,
  cidrs,
  names,
  prefixLists,
  problemWithTags,
} from './values.ts';

/**
 * The options of the load balancer that a group shares. Members that set the same option must agree. An option is
 * named after its annotation, followed by the port or key if it has one: `scheme`, `ssl-policy 443`, `tags team`.
 */
export type BalancerOptions = ReadonlyMap<string, string>;

export interface BalancerRequest {
  readonly options: BalancerOptions;
  /** Absent if they cannot be read. */
  readonly ports?: Ports;
  readonly certificates: readonly string[];
  readonly errors: readonly InputError[];
}

const listenPorts = json(
  z
    .array(z.strictObject({ http: jsonPort, https: jsonPort }).partial())
    .min(1)
    .max(50),
);

const SCALAR_OPTIONS: Record<string, z.ZodType<unknown, string>> = {
  scheme: textValue.choice(SCHEMES),
  'ip-address-type': textValue.choice(ADDRESS_TYPES),
  'load-balancer-name': balancerNameSchema,
  'manage-backend-security-group-rules': textValue.boolean,
  'shield-advanced-protection': textValue.boolean,
  'ssl-redirect': portNumber,
  'wafv2-acl-arn': z.union(
    [textValue.choice(['none']), z.string().startsWith('arn:')],
    'must be an ARN or none',
  ),
};

/** Collects errors instead of throwing, because a refused Ingress still keeps the options that can be read. */
export async function balancerRequestOf(
  ingress: Ingress,
  annotations: AlbAnnotations,
  params: Params,
  aws: AwsLookups,
): Promise<BalancerRequest> {
  const options = new Map<string, string>();
  const errors: InputError[] = [];
  const attempt = async <T>(read: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return void errors.push(error);
    }
  };
  const setOption = async (name: string, read: () => unknown): Promise<void> => {
    const value = (await attempt(read)) as string | number | boolean | string[] | undefined;
    if (value !== undefined) options.set(name, String(value));
  };

  for (const [name, schema] of Object.entries(SCALAR_OPTIONS))
    await setOption(name, () => annotations.get(name, schema));
  await setOption('wafv2-acl-arn', () => {
    // A name wins over an ARN, but not over that of the class.
    const name =
      params.wafv2AclArn && !params.wafv2AclName ? undefined : annotations.values.get('wafv2-acl-name');
    return name && (name.toLowerCase() === 'none' ? 'none' : aws.webAcl(name));
  });
  await setOption('subnets', async () => {
    const named = annotations.get('subnets', names);
    const ids = params.subnets?.tags ? aws.taggedSubnets(params.subnets.tags) : named && aws.subnets(named);
    return (await ids)?.sort();
  });
  await setOption('security-groups', async () => {
    const named = annotations.get('security-groups', names);
    return named && (await aws.securityGroups(named)).sort();
  });
  const maps = {
    tags: () => tagsOf([annotations], params),
    'load-balancer-attributes': () => ({
      ...annotations.get('load-balancer-attributes', attributes),
      ...asMap(params.loadBalancerAttributes),
    }),
  };
  for (const [name, read] of Object.entries(maps))
    for (const [key, value] of Object.entries((await attempt(read)) ?? {}))
      options.set(`${name} ${key}`, value);

  const ports = await attempt(() => portsOf(annotations));
  const sources = await attempt(() => [
    ...(annotations.get('inbound-cidrs', cidrs) ?? []),
    ...(annotations.get('security-group-prefix-lists', prefixLists) ?? []),
  ]);
  for (const [port, protocol] of ports ?? []) {
    options.set(`listen-ports ${port}`, protocol);
    if (sources?.length) options.set(`inbound-cidrs ${port}`, [...new Set(sources)].sort().join());
    if (protocol === 'HTTPS')
      await setOption(`ssl-policy ${port}`, () => annotations.values.get('ssl-policy'));
  }
  const ofListeners = [
    ports && (await attempt(() => mutualAuthOptions(annotations, ports, aws))),
    ports && (await attempt(() => listenerAttributeOptions(annotations, params, ports))),
  ];
  for (const [name, value] of ofListeners.flatMap((each) => each ?? [])) options.set(name, value);
  const certificates = [...(ports?.values() ?? [])].includes('HTTPS')
    ? await attempt(() => annotations.get('certificate-arn', arns) ?? aws.certificates(hostsOf(ingress)))
    : [];
  return { options, ports, certificates: certificates ?? [], errors };
}

function portsOf(annotations: AlbAnnotations): Ports {
  const byDefault = annotations.values.has('certificate-arn') ? [{ https: 443 }] : [{ http: 80 }];
  const ports = new Map<number, Protocol>();
  for (const entry of annotations.get('listen-ports', listenPorts) ?? byDefault) {
    for (const [name, port] of Object.entries(entry)) {
      const protocol = name === 'https' ? 'HTTPS' : 'HTTP';
      if ((ports.get(port) ?? protocol) !== protocol)
        throw annotations.invalid('listen-ports', `port ${port} has two protocols`);
      ports.set(port, protocol);
    }
  }
  if (ports.size === 0) throw annotations.invalid('listen-ports', 'names no port');
  return ports;
}

function hostsOf({ spec }: Ingress): string[] {
  const inRules = spec?.rules?.flatMap(({ host }) => host || []) ?? [];
  return [...new Set([...inRules, ...(spec?.tls?.flatMap(({ hosts }) => hosts ?? []) ?? [])])];
}

/** Later layers win for each key, and the class wins over all. */
export function tagsOf(layers: readonly AlbAnnotations[], params: Params): Tags {
  const entries = layers.flatMap((layer) => Object.entries(layer.get('tags', textValue.pairs) ?? {}));
  const tags = { ...Object.fromEntries(entries), ...asMap(params.tags) };
  const problem = problemWithTags(tags);
  if (problem) throw new InputError(`${PREFIX}tags: ${problem}`);
  return tags;
}
