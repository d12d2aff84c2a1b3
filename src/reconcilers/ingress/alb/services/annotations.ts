// Which Services are Weir's, and which of their annotations it implements or refuses.
import {
  hasFinalizer,
  InputError,
  isDeleting,
  textValue,
  type KubeObject,
  type Service,
} from '../../../../streams/index.ts';
import { entriesUnder, ExactAnnotations, hasPrefix } from '../manifests/annotations.ts';
import { SERVICE_FINALIZER } from '../names.ts';
import { TARGET_TYPES, type Settings } from '../settings.ts';

const SERVICE_CLASS = 'service.k8s.aws/nlb';
export const DOMAIN = 'service.beta.kubernetes.io/';
export const SERVICE_PREFIX = `${DOMAIN}aws-load-balancer-`;
/** The one name that lacks `SERVICE_PREFIX`. */
export const SOURCE_RANGES = 'load-balancer-source-ranges';

const IMPLEMENTED = new Set(
  `type nlb-target-type name scheme internal ip-address-type subnets eip-allocations private-ipv4-addresses
  ipv6-addresses enable-prefix-for-ipv6-source-nat source-nat-ipv6-prefixes additional-resource-tags attributes
  access-log-enabled access-log-s3-bucket-name access-log-s3-bucket-prefix cross-zone-load-balancing-enabled
  ssl-cert ssl-ports ssl-negotiation-policy alpn-policy backend-protocol enable-tcp-udp-listener proxy-protocol
  proxy-protocol-per-target-group target-group-attributes target-node-labels healthcheck-protocol healthcheck-port
  healthcheck-path healthcheck-success-codes healthcheck-interval healthcheck-timeout healthcheck-healthy-threshold
  healthcheck-unhealthy-threshold security-groups manage-backend-security-group-rules security-group-prefix-lists
  disable-nlb-sg inbound-sg-rules-on-private-link-traffic enable-icmp-for-path-mtu-discovery`.split(/\s+/),
);
const PER_PORT = /^(target-group-attributes\.|listener-attributes\.(TCP|UDP|TCP_UDP|TLS)-)[1-9]\d*$/;

/** Names that restrict access, or that change where traffic goes. They match loosely, so that a misspelt one is refused. */
const UNSAFE_TO_IGNORE =
  /source-?range|^(ssl|tls|scheme|internal|security-group|inbound|waf|shield|actions\.|quic|multi-cluster)/i;

export function serviceAnnotationsOf(service: KubeObject): ExactAnnotations {
  return new ExactAnnotations(SERVICE_PREFIX, [entriesUnder(SERVICE_PREFIX, service)]);
}

function balancerTypeOf(service: Service): string | undefined {
  return serviceAnnotationsOf(service).values.get('type')?.toLowerCase();
}

/** Another class cannot have been a change of mind, because the API server lets nobody edit it. */
export function hasForeignClass({ spec }: Service): boolean {
  return (spec?.loadBalancerClass ?? SERVICE_CLASS) !== SERVICE_CLASS;
}

/** Whether Weir may have something in AWS for it. Upstream puts the same finalizer on Services of a custom class. */
export function hasOwnFinalizer(service: Service): boolean {
  return hasFinalizer(service, SERVICE_FINALIZER) && !hasForeignClass(service);
}

/** As upstream, the annotations can give a Service of any type a load balancer. */
export function asksForBalancer(service: Service): boolean {
  const { spec } = service;
  if (isDeleting(service) || hasForeignClass(service)) return false;
  const type = balancerTypeOf(service);
  const hasTargetType = serviceAnnotationsOf(service).values.has('nlb-target-type');
  return (
    !!spec?.loadBalancerClass ||
    type === 'nlb-ip' ||
    (type === 'external' && (hasTargetType || spec?.type === 'LoadBalancer'))
  );
}

export function serviceTargetType(
  service: Service,
  { defaultTargetType }: Pick<Settings, 'defaultTargetType'>,
): Settings['defaultTargetType'] {
  if (balancerTypeOf(service) === 'nlb-ip') return 'ip';
  return (
    serviceAnnotationsOf(service).get('nlb-target-type', textValue.choice(TARGET_TYPES)) ?? defaultTargetType
  );
}

/** The annotations that have no effect, by their whole names. It throws if one of them must not be ignored. */
export function unimplementedIn({ metadata }: Service): string[] {
  return Object.entries(metadata.annotations ?? {}).flatMap(([whole, value]) => {
    if (!hasPrefix(whole, DOMAIN) || whole === DOMAIN + SOURCE_RANGES || !value.trim()) return [];
    const isOurs = hasPrefix(whole, SERVICE_PREFIX);
    const name = whole.slice((isOurs ? SERVICE_PREFIX : DOMAIN).length);
    if (whole.startsWith(SERVICE_PREFIX) && (IMPLEMENTED.has(name) || PER_PORT.test(name))) return [];
    // Other clouds' annotations share the domain, and charts often set them all.
    if (!isOurs && !/^(load-balancer-|actions\.)/i.test(name)) return [];
    if (!UNSAFE_TO_IGNORE.test(name)) return [whole];
    if (/^false$/i.test(value.trim())) return [];
    const hint =
      IMPLEMENTED.has(name.toLowerCase()) || name.toLowerCase() === SOURCE_RANGES
        ? '. Names must be in lower case'
        : '';
    throw new InputError(`${whole}: Weir does not implement this, and it is not safe to ignore${hint}`);
  });
}
