import { apiVersionOf, type Kind } from '../objects/kind.ts';
import { stringifyJson } from '../objects/large-integers.ts';
import { InputError } from '../errors.ts';
import type { ApiRequest } from './api.ts';

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
}

const METHODS = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  patch: 'PATCH',
  delete: 'DELETE',
} as const;

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;

export function toHttp(request: ApiRequest): HttpRequest {
  const { verb, body, metadataOnly, patchType = 'merge' } = request;
  const partial = `;as=PartialObjectMetadata${verb === 'list' ? 'List' : ''};g=meta.k8s.io;v=v1`;
  const headers: Record<string, string> = { accept: `application/json${metadataOnly ? partial : ''}` };
  // The server compresses only large answers.
  if (verb === 'list') headers['accept-encoding'] = 'gzip';
  if (body !== undefined)
    headers['content-type'] = verb === 'patch' ? PATCH_TYPES[patchType] : 'application/json';
  return {
    method: METHODS[verb],
    path: pathOf(request) + queryOf(request),
    headers,
    body: body === undefined ? undefined : stringifyJson(body),
  };
}

export function groupVersionPath(kind: Pick<Kind, 'group' | 'version'>): string {
  return `/${kind.group ? 'apis' : 'api'}/${apiVersionOf({ group: kind.group && segment(kind.group), version: segment(kind.version) })}`;
}

function pathOf({ verb, kind, namespace, name, subresource }: ApiRequest): string {
  let path = groupVersionPath(kind);
  if (kind.namespaced && namespace !== undefined) path += `/namespaces/${segment(namespace)}`;
  path += `/${segment(kind.plural)}`;
  // Without its name, a delete would take the whole collection.
  if (verb === 'get' || verb === 'patch' || verb === 'delete' || subresource) path += `/${segment(name)}`;
  return subresource ? `${path}/${segment(subresource)}` : path;
}

function queryOf({ verb, query }: ApiRequest): string {
  if (!query && verb !== 'watch') return '';
  const parameters = new URLSearchParams(verb === 'watch' ? { watch: 'true' } : {});
  for (const [name, value] of Object.entries(query ?? {})) {
    if (value !== undefined && value !== '') parameters.set(name, String(value));
  }
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}

/** Names come from users, and must not be able to reach another path. */
function segment(name = ''): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new InputError(`"${name}" is not a valid name`);
  return encodeURIComponent(name);
}
