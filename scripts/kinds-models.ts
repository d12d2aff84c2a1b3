import * as k8s from '@kubernetes/client-node';

interface Model {
  readonly attributeTypeMap?: readonly { name: string; baseName: string; type: string }[];
}
const models = k8s as unknown as Readonly<Record<string, Model | undefined>>;

export const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** The first label of a group, as in `Events` for `events.k8s.io`. */
export const groupPrefix = (group: string): string => capitalized(group.replace(/\..*/, '') || 'core');

/** The TypeScript for the client's model of a Kubernetes type, with its fields named as on the wire. */
export function modelType(group: string, version: string, name: string): string {
  const plain = capitalized(version) + name;
  // The client puts the group in front of a name that two groups have.
  const model = [groupPrefix(group) + plain, plain].find((candidate) => models[candidate]);
  if (!model) throw new Error(`@kubernetes/client-node has no model for ${name} of ${group}/${version}`);
  return renamesFields(model) ? `WireNames<k8s.${model}>` : `k8s.${model}`;
}

function renamesFields(root: string): boolean {
  const reached = new Set([root]);
  for (const model of reached) {
    for (const { name, baseName, type } of models[model]?.attributeTypeMap ?? []) {
      if (name !== baseName) return true;
      for (const word of type.match(/\w+/g) ?? []) reached.add(word);
    }
  }
  return false;
}
