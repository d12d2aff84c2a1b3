// Which annotations Weir implements, which it refuses, and which protect something.
import { InputError } from '../../../../streams/index.ts';
import type { Guards } from '../../groups/index.ts';
import { hasPrefix, PREFIX, type AlbAnnotations } from './annotations.ts';
import { LISTENER_ATTRIBUTES } from './listener-options.ts';

const IMPLEMENTED = new Set(
  `group.name group.order load-balancer-name scheme ip-address-type subnets security-groups
  manage-backend-security-group-rules inbound-cidrs security-group-prefix-lists listen-ports certificate-arn
  ssl-policy ssl-redirect load-balancer-attributes tags wafv2-acl-arn wafv2-acl-name use-regex-path-match target-type
  backend-protocol backend-protocol-version target-group-attributes target-node-labels healthcheck-path
  success-codes healthcheck-port healthcheck-protocol healthcheck-interval-seconds healthcheck-timeout-seconds
  healthy-threshold-count unhealthy-threshold-count auth-type auth-idp-oidc auth-idp-cognito auth-scope
  auth-session-cookie auth-session-timeout auth-on-unauthenticated-request jwt-validation mutual-authentication
  shield-advanced-protection`.split(/\s+/),
);

/** Annotations that restrict access. Matched by prefix and in any letter case, so that a misspelt one is refused. */
const GUARD = /^(auth|jwt|mutual-auth|inbound|security-group|waf|web-acl|shield|ssl-|scheme|conditions?\.)/i;
/** Not guards, but to ignore them would send requests elsewhere or drop another cluster's targets. */
const UNSAFE_TO_IGNORE =
  /^(transforms\.|multi-cluster-target-group|enable-frontend-nlb|target-control-port)/i;
const SWITCHED_OFF = /^(none|false|internet-facing)$/i;

function isImplemented(name: string): boolean {
  return (
    IMPLEMENTED.has(name) ||
    LISTENER_ATTRIBUTES.test(name) ||
    (/^(actions|conditions|transforms)\./.test(name) && name === name.toLowerCase())
  );
}

const withoutPrefix = (name: string): string => (hasPrefix(name) ? name.slice(PREFIX.length) : name);
const withPrefix = (name: string): string => (hasPrefix(name) ? name : PREFIX + name);

function isUnsafeToIgnore(name: string, value: string): boolean {
  return (
    [GUARD, UNSAFE_TO_IGNORE].some((each) => each.test(withoutPrefix(name))) && !SWITCHED_OFF.test(value)
  );
}

export function refuseUnimplemented(annotations: AlbAnnotations): void {
  for (const [name, value] of annotations) {
    if (isImplemented(name) || !isUnsafeToIgnore(name, value)) continue;
    const hint = name === name.toLowerCase() ? '' : '. Names must be in lower case';
    throw new InputError(
      `${withPrefix(name)}: Weir does not implement this, and it is not safe to ignore${hint}`,
    );
  }
}

export function ignoredAnnotations(annotations: AlbAnnotations): string[] {
  // What is not implemented and is switched off has the effect that it asks for.
  const isIgnored = (name: string, value: string): boolean =>
    !isImplemented(name) &&
    !isUnsafeToIgnore(name, value) &&
    (name !== name.toLowerCase() || !isUnsafeToIgnore(name, ''));
  return [...annotations].flatMap(([name, value]) => (isIgnored(name, value) ? withPrefix(name) : []));
}

/** What protects the paths that lead to one backend. It reads the text alone, so it cannot fail. */
export function guardsOf(annotations: AlbAnnotations, backend: string): Guards {
  return [...annotations]
    .filter(([name, value]) => GUARD.test(withoutPrefix(name)) && !SWITCHED_OFF.test(value))
    .filter(([name]) => !name.startsWith('conditions.') || name.toLowerCase() === `conditions.${backend}`)
    .map(([name, value]) => `${name}=${value.replace(/\s+/g, '')}`);
}
