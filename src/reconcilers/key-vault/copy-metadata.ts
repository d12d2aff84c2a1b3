import type { KubeObject, Labels } from '../../streams/index.ts';
import type { ManagedKeys } from './record.ts';

/** These say which tool manages the resource. On an output they would make that tool prune or adopt it. */
const NOT_COPIED =
  /^((kube-weir\.dev|kubectl\.kubernetes\.io|applyset\.kubernetes\.io|(meta\.)?helm\.sh|[a-z]+\.toolkit\.fluxcd\.io|config\.k8s\.io|kapp\.k14s\.io)\/|argocd\.argoproj\.io\/(tracking-id|instance|installation-id|hook.*)$|app\.kubernetes\.io\/(instance|managed-by)$)/;

/** A resource that has keys in an output. */
export interface Contributor {
  readonly managed: ManagedKeys;
  /** Absent: it is paused, and what it copied stays. */
  readonly resource?: KubeObject;
}

/**
 * An output's labels or annotations, and the names that each resource has copied. If two set one name, the
 * first wins. One that someone else has set is left alone, unless `adopt` is set and the values agree.
 */
export function copyMetadata(
  field: 'labels' | 'annotations',
  current: Labels = {},
  recorded: readonly ManagedKeys[],
  contributors: readonly Contributor[],
  adopt: boolean,
): { values: Labels; names: string[][] } {
  const ours = new Set(recorded.flatMap((managed) => managed[field]));
  const existing = new Map(Object.entries(current));
  const values = new Map([...existing].filter(([name]) => !ours.has(name)));
  const mayCopy = ([name, value]: [string, string]): boolean =>
    !NOT_COPIED.test(name) &&
    (ours.has(name) || !existing.has(name) || (adopt && existing.get(name) === value));

  const names = contributors.map(({ managed, resource }) => {
    const entries = resource
      ? Object.entries(resource.metadata[field] ?? {}).filter(mayCopy)
      : Object.entries(current).filter(([name]) => managed[field].includes(name));
    for (const [name, value] of entries) if (!values.has(name)) values.set(name, value);
    return entries.map(([name]) => name).sort();
  });
  return { values: Object.fromEntries(values), names };
}
