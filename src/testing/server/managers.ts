import type { OpenApiSchema } from '../../streams/crd/open-api.ts';
import { sameData } from '../../streams/objects/json.ts';
import { managedFieldsOf, type KubeObject, type ManagedFields } from '../../streams/objects/object.ts';
import { fieldsOf, merged, without } from './merge.ts';
import { failure } from './status.ts';

/** Who writes, as an entry of `managedFields` says it. */
export interface Manager extends ManagedFields {
  readonly operation: 'Apply' | 'Update';
  readonly apiVersion: string;
}

interface Owner {
  readonly entry: Manager;
  readonly paths: ReadonlySet<string>;
}

interface Tree {
  [step: string]: Tree;
}

const UNOWNED =
  /^\nf:(apiVersion|kind)$|^\nf:metadata(?!\nf:(labels|annotations|finalizers|ownerReferences)\n)/;

/** `next`, in which the manager has taken the fields that it changed. */
export function updated<T extends KubeObject>(
  live: T | undefined,
  next: T,
  schema: OpenApiSchema,
  manager: Manager,
): T {
  const [before, after] = [ownable(live, schema), ownable(next, schema)];
  const changed = changedPaths(before, after);
  const owners = ownersOf(live);
  const own = owners.find(({ entry }) => isSame(entry, manager))?.paths ?? new Set<string>();
  const paths = own.difference(changed).union(changed.intersection(after));
  return withOwners(next, owners, changed, { entry: manager, paths });
}

/** Server-side apply: merges `given` in, and drops what only the manager's last apply named. */
export function applied<T extends KubeObject>(
  live: T | undefined,
  given: T,
  schema: OpenApiSchema,
  manager: Manager,
  force: boolean,
): T {
  const owners = ownersOf(live);
  const others = owners.filter(({ entry }) => !isSame(entry, manager));
  const paths = new Set(ownable(given, schema).keys());
  const last = owners.find(({ entry }) => isSame(entry, manager))?.paths ?? new Set<string>();
  const dropped = others.reduce((rest, other) => rest.difference(other.paths), last.difference(paths));
  const next = merged(live && without(live, schema, dropped), given, schema) as T;

  const changed = changedPaths(ownable(live, schema), ownable(next, schema));
  const conflicts = others.flatMap(({ entry, paths: theirs }) =>
    Array.from(
      theirs.intersection(paths).intersection(changed),
      (path) =>
        `conflict with "${entry.manager}"${entry.operation === 'Update' ? ` using ${entry.apiVersion}` : ''}: ${path.replaceAll('\nf:', '.').replace(/\n.:(.*?[}"])(?=\.|$)/g, '[$1]')}`,
    ),
  );
  if (conflicts.length > 0 && !force) {
    const count = `${conflicts.length} conflict${conflicts.length > 1 ? 's' : ''}`;
    throw failure(409, 'Conflict', `Apply failed with ${count}: ${conflicts.join('; ')}`, [
      { reason: 'FieldManagerConflict' },
    ]);
  }
  return withOwners(next, owners, changed, { entry: manager, paths });
}

function ownable(object: KubeObject | undefined, schema: OpenApiSchema): Map<string, unknown> {
  if (!object) return new Map();
  const fields = fieldsOf({ ...object, metadata: { ...object.metadata, managedFields: null } }, schema);
  return new Map(fields.entries().filter(([path]) => !UNOWNED.test(path)));
}

function changedPaths(before: Map<string, unknown>, after: Map<string, unknown>): Set<string> {
  // A map that was empty and has been filled, or the reverse, is still there.
  const valueIn = (fields: Map<string, unknown>, path: string): unknown =>
    fields.has(path) ? fields.get(path) : fields.keys().some((each) => each.startsWith(`${path}\n`)) && {};
  return new Set(
    [...before.keys(), ...after.keys()].filter((path) =>
      before.has(path) === after.has(path)
        ? !sameData(before.get(path), after.get(path))
        : !(sameData(valueIn(before, path), {}) && sameData(valueIn(after, path), {})),
    ),
  );
}

function isSame(a: Manager, b: Manager): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

function ownersOf(object: KubeObject | undefined): Owner[] {
  const pathsIn = (tree: Tree, path: string): string[] =>
    Object.keys(tree).length === 0
      ? [path]
      : Object.entries(tree).flatMap(([step, below]) =>
          step === '.' ? path : pathsIn(below, `${path}\n${step}`),
        );
  return (object ? (managedFieldsOf(object) as Manager[]) : []).map((entry) => ({
    entry,
    paths: new Set(pathsIn(entry.fieldsV1 as Tree, '')),
  }));
}

function withOwners<T extends KubeObject>(
  object: T,
  before: readonly Owner[],
  changed: ReadonlySet<string>,
  writer: Owner,
): T {
  const after = before.map(({ entry, paths }) => {
    if (!isSame(entry, writer.entry)) return { entry, paths: paths.difference(changed) };
    // A write that changes nothing keeps its time, and so gets no new resourceVersion.
    return changed.size > 0 ? writer : { entry, paths: writer.paths };
  });
  if (!before.some(({ entry }) => isSame(entry, writer.entry))) after.push(writer);
  const managedFields = after
    .filter(({ paths }) => paths.size > 0)
    .map(({ entry, paths }) => ({ ...entry, fieldsType: 'FieldsV1', fieldsV1: treeOf(paths) }));
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

function treeOf(paths: ReadonlySet<string>): Tree {
  const root: Tree = {};
  const nodes = Array.from(paths, (path) =>
    path
      .split('\n')
      .slice(1)
      .reduce((tree, step) => (tree[step] ??= {}), root),
  );
  for (const node of nodes) if (Object.keys(node).length > 0) node['.'] = {};
  return root;
}
