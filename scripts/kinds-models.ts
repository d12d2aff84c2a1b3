import * as k8s from '@kubernetes/client-node';

const models = k8s as unknown as Readonly<Record<string, unknown>>;

export const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** The first label of a group, as in `Events` for `events.k8s.io`. */
export const groupPrefix = (group: string): string => capitalized(group.replace(/\..*/, '') || 'core');

/** The TypeScript for the client's model of a Kubernetes type. */
export function modelType(group: string, version: string, name: string): string {
  const plain = capitalized(version) + name;
  // The client puts the group in front of a name that two groups have.
  const model = [groupPrefix(group) + plain, plain].find((candidate) => models[candidate]);
  if (!model) throw new Error(`@kubernetes/client-node has no model for ${name} of ${group}/${version}`);
  return `k8s.${model}`;
}
