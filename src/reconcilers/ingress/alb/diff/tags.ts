import { toPairs } from '../aws/api.ts';
import { step, type Step } from '../aws/steps.ts';
import { isFromManifest, TAG, type Tags } from '../names.ts';

export const HANDLER_TAGS: readonly string[] = [TAG.route, TAG.guards, TAG.secret];

/** The entries of `wanted` that `found` does not have. */
export function missingEntries(wanted: Tags, found: Tags): Tags {
  return Object.fromEntries(Object.entries(wanted).filter(([key, value]) => found[key] !== value));
}

/** Removes only the tags that we once set. `id` is an ARN, or the id of a security group. */
export function tagSteps(id: string, what: string, found: Tags, wanted: Tags, subjects?: string[]): Step[] {
  const isOurs = (key: string): boolean =>
    key === TAG.declared || HANDLER_TAGS.includes(key) || isFromManifest(key, found);
  const stale = Object.keys(found).filter((key) => isOurs(key) && !Object.hasOwn(wanted, key));
  const Tags = toPairs(missingEntries(wanted, found));
  const more = { subjects: subjects ?? Tags.map(({ Key }) => `tags ${Key}`) };
  const [remove, add] = id.startsWith('sg-')
    ? [
        step('DeleteTags', what, { Resources: [id], Tags: stale.map((Key) => ({ Key })) }),
        step('CreateTags', what, { Resources: [id], Tags }, more),
      ]
    : [
        step('RemoveTags', what, { ResourceArns: [id], TagKeys: stale }),
        step('AddTags', what, { ResourceArns: [id], Tags }, more),
      ];
  return [...(stale.length > 0 ? [remove] : []), ...(Tags.length > 0 ? [add] : [])];
}
