import { own } from './json.ts';
import type { KubeObject } from './object.ts';

/**
 * Whether an object plainly matches a field selector such as `spec.nodeName=a,status.phase!=Failed`. The server also
 * knows aliases and defaults for some fields, so false may only mean that this cannot tell.
 */
export function matchesFields(object: KubeObject, selector: string): boolean {
  return selector.split(/(?<!\\),/).every((term) => {
    const [, path = '', operator, wanted = ''] = /^\s*([^!=\s]+)\s*(!=|==?)(.*)$/.exec(term) ?? [];
    const value = path.split('.').reduce<unknown>(own, object) as string | number | boolean | undefined;
    return (String(value ?? '') === wanted.replace(/\\(.)/g, '$1')) === (operator !== '!=');
  });
}
