import { map, type Observable } from 'rxjs';
import {
  distinctMap,
  scopeMatcher,
  select,
  selectsEverything,
  watchNamespaces,
  type Cluster,
  type Collection,
  type KubeObject,
  type Selection,
} from '../../streams/index.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { vaultObjectsOf } from './output-spec.ts';
import type { Settings } from './settings.ts';

/** The resources whose namespace may read their vault, and those whose namespace may not. */
export function watchAccess(
  cluster: Cluster,
  resources: Collection<AzureKeyVaultSecret>,
  settings$: Observable<Settings>,
): Record<'permitted' | 'denied', Collection<AzureKeyVaultSecret>> {
  const where = (isPermitted: boolean): Collection<AzureKeyVaultSecret> =>
    select(
      AzureKeyVaultSecret.kind,
      settings$.pipe(
        distinctMap(({ access = [] }) => access),
        map((access): Selection<AzureKeyVaultSecret> => {
          const permits = accessMatcher(access);
          const needsLabels = access.some(({ namespaceSelector }) => !selectsEverything(namespaceSelector));
          return {
            sources: [resources],
            matches: (resource, namespace) => permits(resource, namespace) === isPermitted,
            namespaces: needsLabels ? watchNamespaces(cluster) : undefined,
          };
        }),
      ),
    );
  return { permitted: where(true), denied: where(false) };
}

/** The rules that let these resources read their vaults and no others, each as one line of YAML. */
export function narrowestRules(resources: Iterable<AzureKeyVaultSecret>): string[] {
  const readers = new Map<string, Set<string>>();
  for (const resource of resources)
    for (const { vault } of vaultObjectsOf(resource))
      readers.getOrInsertComputed(vault, () => new Set()).add(resource.metadata.namespace ?? '');
  const byReaders = Map.groupBy([...readers.keys()].sort(), (vault) =>
    [...(readers.get(vault) ?? [])].sort().join(),
  );
  return Array.from(byReaders, ([namespaces, vaults]) => ruleText(vaults, namespaces.split(',')));
}

/** Names are quoted, because YAML would read a namespace called `no` or `123` as something else. */
export function ruleText(vaults: readonly string[], namespaces: readonly string[]): string {
  const list = (names: readonly string[]): string => `[${names.map((name) => `'${name}'`).join(', ')}]`;
  return `{ vaults: ${list(vaults)}, namespaces: ${list(namespaces)} }`;
}

function accessMatcher(
  access: NonNullable<Settings['access']>,
): (resource: AzureKeyVaultSecret, namespace?: KubeObject) => boolean {
  const rules = access.map(({ vaults, ...scope }) => ({
    vaults: new Set(vaults.map((vault) => vault.toLowerCase())),
    matches: scopeMatcher(scope),
  }));
  return (resource, namespace) => {
    const vault = resource.spec.vault.name.trim().toLowerCase();
    return rules.some(
      ({ vaults, matches }) => (vaults.has('*') || vaults.has(vault)) && matches(resource, namespace),
    );
  };
}
