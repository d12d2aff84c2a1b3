export const PREFIX = 'alb.ingress.kubernetes.io/';

/** Takes names without the prefix, and JSON values as they are. Null removes one in a patch. */
export function albAnnotations(annotations = {}) {
  const asText = (value) => (value === null || typeof value === 'string' ? value : JSON.stringify(value));
  return Object.fromEntries(
    Object.entries(annotations).map(([name, value]) => [PREFIX + name, asText(value)]),
  );
}

export function albClass(name = 'alb', params = undefined) {
  const parameters = params && { apiGroup: 'elbv2.k8s.aws', kind: 'IngressClassParams', name: params };
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name },
    spec: { controller: 'ingress.k8s.aws/alb', parameters },
  };
}

export function classParams(name, spec) {
  return { apiVersion: 'elbv2.k8s.aws/v1beta1', kind: 'IngressClassParams', metadata: { name }, spec };
}

/** `paths` maps each Prefix path to `service` or `service:port`. Targets are `ip` unless said otherwise. */
export function albIngress(
  name,
  annotations = {},
  {
    paths = { '/': 'web' },
    host = `${name}.example.com`,
    namespace = 'default',
    className = 'alb',
    labels = undefined,
  } = {},
) {
  const entry = ([path, target]) => {
    const [service, port = '80'] = target.split(':');
    const backend = {
      service: { name: service, port: /^\d+$/.test(port) ? { number: Number(port) } : { name: port } },
    };
    return { path, pathType: 'Prefix', backend };
  };
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: {
      name,
      namespace,
      labels,
      annotations: albAnnotations({ 'target-type': 'ip', ...annotations }),
    },
    spec: {
      ingressClassName: className,
      rules: [{ host, http: { paths: Object.entries(paths).map(entry) } }],
    },
  };
}

export function albService(name, annotations = {}, { namespace = 'default', ...spec } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace, annotations: albAnnotations(annotations) },
    spec: { ports: [{ name: 'http', port: 80, targetPort: 8080 }], ...spec },
  };
}

export const NLB_PREFIX = 'service.beta.kubernetes.io/aws-load-balancer-';

/** Takes names without the prefix, unless they have a slash. */
export function nlbAnnotations(annotations) {
  return Object.fromEntries(
    Object.entries(annotations).map(([name, value]) => [
      name.includes('/') ? name : NLB_PREFIX + name,
      value,
    ]),
  );
}

/** A Service that asks for a Network Load Balancer. Targets are `ip` unless said otherwise. */
export function nlbService(name, annotations = {}, more = {}) {
  const service = albService(
    name,
    {},
    { type: 'LoadBalancer', loadBalancerClass: 'service.k8s.aws/nlb', ...more },
  );
  service.metadata.annotations = nlbAnnotations({ 'nlb-target-type': 'ip', ...annotations });
  return service;
}

/** `pods` maps a pod's name to its address, or to that and more fields of its endpoint. */
export function podSlice(service, pods, { namespace = 'default', port = { name: 'http', port: 8080 } } = {}) {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: service, namespace, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    ports: [port],
    endpoints: Object.entries(pods).map(([name, pod]) => {
      const { address, ...fields } = typeof pod === 'string' ? { address: pod } : pod;
      return { addresses: [address], targetRef: { kind: 'Pod', name }, ...fields };
    }),
  };
}

export function oidcSecret(name, clientSecret, namespace = 'default') {
  const encoded = (text) => Buffer.from(text).toString('base64');
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
    data: { clientID: encoded('client\n'), clientSecret: encoded(`${clientSecret}\n`) },
  };
}

export function oidc(secretName) {
  const issuer = 'https://idp.example.com';
  const endpoints = {
    authorizationEndpoint: `${issuer}/auth`,
    tokenEndpoint: `${issuer}/token`,
    userInfoEndpoint: `${issuer}/user`,
  };
  return { 'auth-type': 'oidc', 'auth-idp-oidc': { issuer, ...endpoints, secretName } };
}

export const HTTPS = { 'listen-ports': [{ HTTPS: 443 }] };
export const HTTP_AND_HTTPS = { 'listen-ports': [{ HTTP: 80 }, { HTTPS: 443 }] };
