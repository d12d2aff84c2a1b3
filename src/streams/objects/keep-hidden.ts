import { TerminalError } from '../errors.ts';
import { applyMergePatch, isJsonObject, mergePatchBetween, own, sameData, type JsonObject } from './json.ts';

// A merge patch replaces a list whole, and its null removes a whole subtree. Both would take with them whatever
// the author of the patch could not see.

/** The fields by which Kubernetes tells the items of a list apart, the most telling first. */
const ITEM_KEYS = ['uid', 'name', 'type'];

/** The paths at which a patch replaces a list or removes a subtree. */
export function replacedPaths(
  patch: JsonObject,
  seen: unknown,
  path: readonly string[] = [],
): (readonly string[])[] {
  const paths = [];
  for (const field in patch) {
    const [edit, before] = [patch[field], own(seen, field)];
    if (isJsonObject(edit)) paths.push(...replacedPaths(edit, before, [...path, field]));
    else if (Array.isArray(edit) || (edit === null && typeof before === 'object'))
      paths.push([...path, field]);
  }
  return paths;
}

/**
 * Rewrites a patch that was made from `seen`, so that on `whole` it changes only what was seen. Throws for a partly
 * hidden list whose items cannot be told apart.
 */
export function keepHidden(
  patch: unknown,
  seen: unknown,
  whole: unknown,
  path: readonly string[] = [],
): unknown {
  if (whole === undefined || sameData(seen, whole)) return patch;
  const eachField = (fields: [string, unknown][]): JsonObject =>
    Object.fromEntries(
      fields.map(([field, edit]) => [
        field,
        keepHidden(edit, own(seen, field), own(whole, field), [...path, field]),
      ]),
    );
  if (isJsonObject(patch)) return eachField(Object.entries(patch));
  if (patch === null && isJsonObject(whole) && isJsonObject(seen))
    return eachField(
      Object.keys(seen).flatMap((field) => (seen[field] === undefined ? [] : [[field, null]])),
    );
  if (Array.isArray(whole) && (patch === null || Array.isArray(patch)))
    return mergeList(patch ?? [], Array.isArray(seen) ? seen : [], whole, path);
  return patch;
}

function mergeList(next: unknown[], seen: unknown[], whole: unknown[], path: readonly string[]): unknown[] {
  if (whole.length === 0 || sameData(next, whole)) return next;
  const idOf = itemIdentity([next, seen, whole], path);
  const [seenById, wholeById] = [seen, whole].map(
    (items) => new Map(items.map((item) => [idOf(item), item])),
  );
  const merged = next.map((item) => {
    const [before = {}, stored] = [seenById?.get(idOf(item)), wholeById?.get(idOf(item))];
    if (!isJsonObject(stored)) return item;
    return applyMergePatch(stored, keepHidden(mergePatchBetween(before, item), before, stored, path));
  });
  const named = new Set([...next, ...seen].map(idOf));
  for (const [position, item] of whole.entries())
    if (!named.has(idOf(item))) merged.splice(position, 0, item);
  return merged;
}

function itemIdentity(lists: unknown[][], path: readonly string[]): (item: unknown) => unknown {
  if (path.join() === 'metadata,finalizers') return (item) => item;
  const tellsApart = (key: string, items: unknown[]): boolean =>
    new Set(items.map((item) => own(item, key)).filter((id) => typeof id === 'string')).size === items.length;
  const key = ITEM_KEYS.find((each) => lists.every((items) => tellsApart(each, items)));
  if (key) return (item) => own(item, key);
  throw new TerminalError(
    `this write would replace the list ${path.join('.')}, of which the run saw only a part: keep that list whole in the projection, and write from the latest object`,
  );
}
