import type { Kind } from '../objects/kind.ts';

/** A rule of a Role or a ClusterRole. */
export interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  /** Only the objects of these names. */
  readonly resourceNames?: readonly string[];
  /** Set by `allow` for a kind that no Role can grant. */
  readonly isClusterScoped?: boolean;
}

/** `read` is get, list and watch. `status` is patch on the status subresource. Applying needs create and patch. */
export type Access = 'read' | 'create' | 'patch' | 'delete' | 'status';

/** The RBAC rules for some kinds, as in `allow(['read', 'status'], Ingress)`. */
export function allow(accesses: readonly Access[], ...kinds: readonly Kind[]): Rule[] {
  return kinds.flatMap(({ group, plural, namespaced }) =>
    accesses.map((access) => ({
      apiGroups: [group],
      resources: [access === 'status' ? `${plural}/status` : plural],
      verbs: access === 'read' ? ['get', 'list', 'watch'] : [access === 'status' ? 'patch' : access],
      isClusterScoped: !namespaced,
    })),
  );
}

/** The same permissions in a stable order, with one rule for the resources of a group that share their verbs. */
export function compactRules(rules: readonly Rule[]): Rule[] {
  const verbsOf = new Map<string, Set<string>>();
  for (const { apiGroups, resources, verbs } of rules.filter(({ resourceNames }) => !resourceNames)) {
    for (const id of apiGroups.flatMap((group) => resources.map((resource) => `${group} ${resource}`))) {
      verbsOf.set(id, new Set([...(verbsOf.get(id) ?? []), ...verbs]));
    }
  }
  const merged = new Map<string, Rule>();
  for (const id of [...verbsOf.keys()].sort()) {
    const [group = '', resource = ''] = id.split(' ');
    const verbs = [...(verbsOf.get(id) ?? [])].sort();
    const key = `${group} ${verbs.join()}`;
    merged.set(key, {
      apiGroups: [group],
      resources: [...(merged.get(key)?.resources ?? []), resource],
      verbs,
    });
  }
  const named = rules.flatMap(({ isClusterScoped: _, ...rule }) => (rule.resourceNames ? rule : []));
  return [...merged.values(), ...named];
}
