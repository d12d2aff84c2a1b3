import { leavesOf, mergePatchBetween, own } from '../objects/json.ts';
import {
  managedFieldsOf,
  withoutBookkeeping,
  type KubeObject,
  type ManagedFields,
} from '../objects/object.ts';

const SLOWED = 'so this key is slowed to 2 writes a second';
const UNWRITTEN = ['metadata.resourceVersion', 'metadata.generation', 'metadata.uid'];

/** The first few fields that a merge patch sets. It quotes no value. */
export function fieldsIn(patch: unknown): string {
  const fields = pathsIn(patch).map((path) => path.join('.'));
  return fields.slice(0, 3).join(', ') + (fields.length > 3 ? ' and more' : '');
}

export function selfLoopMessage(target: string, body: unknown): string {
  return `each write of ${fieldsIn(body) || 'the content'} in ${target} wakes the run that makes the next, ${SLOWED}: write only what has changed, or filter the changes with generationChanged()`;
}

/**
 * Names what a write restored and who had changed it, from the object just before the write, with its
 * `managedFields`, and just after. Undefined if the write restored nothing.
 */
export function fightMessage(
  target: string,
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): string | undefined {
  const cure = `${SLOWED}: let only one of the two manage it`;
  if (!before || !after) return `another manager keeps ${after ? 'deleting' : 'creating'} ${target}, ${cure}`;
  const restored = mergePatchBetween(withoutBookkeeping(before), after);
  const paths = pathsIn(restored);
  if (paths.length === 0) return undefined;
  const latestFirst = managedFieldsOf(before).toSorted((a, b) => (b.time ?? '').localeCompare(a.time ?? ''));
  // A field that was removed has no manager, and then the latest one is the best guess.
  const { manager = 'unknown' } =
    latestFirst.find((entry) => paths.some((path) => manages(entry, path))) ?? latestFirst[0] ?? {};
  return `the manager "${manager}" keeps changing ${fieldsIn(restored)} in ${target}, ${cure}`;
}

function pathsIn(patch: unknown): (readonly string[])[] {
  return leavesOf(patch)
    .map(([path]) => path)
    .filter((path) => path.length > 0 && !UNWRITTEN.includes(path.join('.')));
}

/** A map that is owned whole, such as a selector, has no entries for its keys. */
function manages({ fieldsV1 }: ManagedFields, path: readonly string[]): boolean {
  let fields = fieldsV1;
  for (const field of path) {
    fields = own(fields, `f:${field}`);
    if (fields === undefined || Object.keys(fields as object).length === 0) break;
  }
  return fields !== undefined;
}
