// Which annotations Weir implements, which it refuses, and which protect something.
import type { Guards } from '../../groups/index.ts';
import { PREFIX, type AlbAnnotations } from './annotations.ts';

const IMPLEMENTED = new Set(
  `group.name group.order load-balancer-name scheme ip-address-type subnets security-groups
  manage-backend-security-group-rules inbound-cidrs security-group-prefix-lists listen-ports certificate-arn
  ssl-policy ssl-redirect load-balancer-attributes tags wafv2-acl-arn use-regex-path-match target-type
  backend-protocol backend-protocol-version target-group-attributes target-node-labels healthcheck-path
  success-codes healthcheck-port healthcheck-protocol healthcheck-interval-seconds healthcheck-timeout-seconds
  healthy-threshold-count unhealthy-threshold-count auth-type auth-idp-oidc auth-idp-cognito auth-scope
  auth-session-cookie auth-session-timeout auth-on-unauthenticated-request`.split(/\s+/),
);

/** Annotations that restrict access. Matched by prefix and in any letter case, so that a misspelt one is refused. */
const GUARD = /^(auth|jwt|mutual-auth|inbound|security-group|waf|web-acl|shield|ssl-|scheme|conditions?\.)/i;
/** Not guards, but to ignore them would send requests elsewhere or drop another cluster's targets. */
const UNSAFE_TO_IGNORE = /^(transforms\.|multi-cluster-target-group|enable-frontend-nlb|target-control-port)/;
const SWITCHED_OFF = /^(none|false|internet-facing)$/i;

function isImplemented(name: string): boolean {
  return IMPLEMENTED.has(name) || /^(actions|conditions)\./.test(name);
}

export function refuseUnimplemented(annotations: AlbAnnotations): void {
  for (const [name, value] of annotations) {
    if (
      !isImplemented(name) &&
      (GUARD.test(name) || UNSAFE_TO_IGNORE.test(name)) &&
      !SWITCHED_OFF.test(value)
    )
      throw annotations.invalid(name, 'Weir does not implement this, and it is not safe to ignore');
  }
}

export function ignoredAnnotations(annotations: AlbAnnotations): string[] {
  const isIgnored = (name: string): boolean =>
    !isImplemented(name) && !GUARD.test(name) && !UNSAFE_TO_IGNORE.test(name);
  return [...annotations].flatMap(([name]) => (isIgnored(name) ? PREFIX + name : []));
}

/** What protects the paths that lead to one backend. It reads the text alone, so it cannot fail. */
export function guardsOf(annotations: AlbAnnotations, backend: string): Guards {
  return [...annotations]
    .filter(([name, value]) => GUARD.test(name) && !SWITCHED_OFF.test(value))
    .filter(([name]) => !name.startsWith('conditions.') || name === `conditions.${backend}`)
    .map(([name, value]) => `${name}=${value.replace(/\s+/g, '')}`);
}
