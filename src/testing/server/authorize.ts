import type { ApiRequest } from '../../streams/api/api.ts';
import type { Rule } from '../../streams/host/rbac.ts';
import { resourceOf } from '../../streams/objects/kind.ts';
import { failure } from './status.ts';

/** Who sends a request. */
export interface User {
  readonly username: string;
  /** The field manager of its writes that name none. */
  readonly agent: string;
  /** A ClusterRole's rules, or with a namespace a Role's. Absent: it may do anything. */
  readonly roles?: readonly { readonly namespace?: string; readonly rules: readonly Rule[] }[];
}

/** Throws a 403 unless one of the user's roles allows the request. */
export function authorize({ username, roles }: User, request: ApiRequest): void {
  const { verb, kind, namespace, subresource, query } = request;
  const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural;
  const name = request.name ?? /(?:^|,)metadata\.name=([^,]+)/.exec(String(query?.fieldSelector))?.[1];
  const has = (list: readonly string[], wanted: string): boolean =>
    list.includes(wanted) || list.includes('*');
  const allows = (rule: Rule): boolean =>
    has(rule.verbs, verb) &&
    has(rule.apiGroups, kind.group) &&
    has(rule.resources, resource) &&
    (!rule.resourceNames || rule.resourceNames.includes(name ?? ''));
  if (!roles || roles.some((role) => (role.namespace ?? namespace) === namespace && role.rules.some(allows)))
    return;
  const where = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope';
  throw failure(
    403,
    'Forbidden',
    `${resourceOf(kind)}${name ? ` "${name}"` : ''} is forbidden: User "${username}" cannot ${verb} resource "${resource}" in API group "${kind.group}" ${where}`,
  );
}
