import { keyOf } from '../../../src/streams/index.ts';

/** Weir's JSON annotations may gain fields, so they are compared as values. */
function parsed(annotations = {}) {
  const valueOf = (text) => (text.startsWith('{') ? JSON.parse(text) : text);
  return Object.fromEntries(Object.entries(annotations).map(([name, text]) => [name, valueOf(text)]));
}

const setOf = (names = []) => Object.fromEntries(names.map((name) => [name, true]));

/**
 * The objects of these kinds by kind and key. Each has an `id`, which changes only if it is replaced, and the `content`
 * that an upgrade may add to and must not otherwise change.
 */
export async function inventory(cluster, kinds, query = {}, { withStatus = false } = {}) {
  const entries = [];
  for (const kind of kinds)
    for (const { metadata, status, ...fields } of await cluster.list(kind, query)) {
      const content = {
        ...fields,
        ...(withStatus && status && { status }),
        labels: metadata.labels ?? {},
        annotations: parsed(metadata.annotations),
        finalizers: setOf(metadata.finalizers),
        owners: setOf(metadata.ownerReferences?.map(({ uid }) => uid)),
      };
      const name = [cluster.name, kind.plural, kind.group, keyOf({ metadata })].filter(Boolean).join(' ');
      entries.push([name, { id: metadata.uid, content }]);
    }
  return Object.fromEntries(entries);
}

export const idsOf = (stored) =>
  Object.fromEntries(Object.entries(stored).map(([name, { id }]) => [name, id]));
