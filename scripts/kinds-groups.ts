import { firstValueFrom } from 'rxjs';
import * as libraryKinds from '../src/streams/objects/builtin-kinds.ts';
import { apiVersionOf, splitApiVersion, type Api, type Kind } from '../src/streams/index.ts';
import { capitalized, groupPrefix, modelType } from './kinds-models.ts';

interface GroupList {
  readonly groups: { versions: { groupVersion: string }[] }[];
}
interface ResourceList {
  readonly resources: { name: string; kind: string; namespaced: boolean }[];
}

/** The kinds of every stable version. The core group comes first, and a group's preferred version before its others. */
export async function stableKinds(api: Api): Promise<Kind[]> {
  const { groups } = await firstValueFrom(api.read<GroupList>('/apis'));
  const apiVersions = groups
    .flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))
    .filter((apiVersion) => /\/v\d+$/.test(apiVersion));
  const lists = ['v1', ...apiVersions].map(async (apiVersion) => {
    const path = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const { resources } = await firstValueFrom(api.read<ResourceList>(path));
    return resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({
        ...splitApiVersion(apiVersion),
        kind,
        plural: name,
        namespaced,
      }))
      .sort((a, b) => (a.kind < b.kind ? -1 : 1));
  });
  return (await Promise.all(lists)).flat();
}

/** A module for each group and version, and one that exports them all. */
export function kindModules(kinds: readonly Kind[]): Map<string, string> {
  const groups = Map.groupBy(kinds, ({ group, version }) => `groups/${group || 'core'}/${version}.ts`);
  const exportOf = (each: Kind): string => {
    const first = kinds.find(({ kind }) => kind === each.kind);
    if (first === each) return each.kind;
    return first?.group === each.group
      ? `${each.kind} as ${each.kind}${capitalized(each.version)}`
      : `${each.kind} as ${groupPrefix(each.group)}${each.kind}`;
  };
  const index = Array.from(
    groups,
    ([path, members]) => `export { ${members.map(exportOf).join(', ')} } from './${path}';\n`,
  );
  return new Map([
    ['kinds.ts', index.sort().join('')],
    ...Array.from(groups, ([path, members]) => [path, groupModule(members)] as const),
  ]);
}

function groupModule(kinds: readonly Kind[]): string {
  const objects = '../../../../streams/objects';
  const inLibrary = (each: Kind): boolean =>
    Object.values(libraryKinds).some(
      (known) => known.kind === each.kind && apiVersionOf(known) === apiVersionOf(each),
    );
  const shared = kinds.filter(inLibrary).map(({ kind }) => kind);
  const declarations = kinds
    .filter((each) => !inLibrary(each))
    .map(declarationOf)
    .join('');
  return [
    declarations && "import type * as k8s from '@kubernetes/client-node';\n",
    declarations && `import type { Builtin } from '${objects}/builtin-kinds.ts';\n`,
    declarations && `import { defineKind, type Kind } from '${objects}/kind.ts';\n`,
    declarations.includes('WireNames') && "import type { WireNames } from '../../../model.ts';\n",
    shared.length > 0 && `export { ${shared.join(', ')} } from '${objects}/builtin-kinds.ts';\n`,
    declarations,
  ]
    .filter(Boolean)
    .join('');
}

function declarationOf({ group, version, kind, plural, namespaced }: Kind): string {
  const apiVersion = apiVersionOf({ group, version });
  return `
export type ${kind} = Builtin<${modelType(group, version, kind)}>;
/** The built-in kind of \`${apiVersion}\`, and the type of its objects. */
export const ${kind}: Kind<${kind}> = /* @__PURE__ */ defineKind('${apiVersion}', '${kind}', '${plural}', '${namespaced ? 'Namespaced' : 'Cluster'}');
`;
}
