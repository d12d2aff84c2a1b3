import {
  catchError,
  concatMap,
  defaultIfEmpty,
  distinct,
  EMPTY,
  filter,
  from,
  map,
  mergeMap,
  of,
  take,
  throwError,
  toArray,
  type Observable,
} from 'rxjs';
import type { Kind } from '../objects/kind.ts';
import type { KubeObject, UnknownObject } from '../objects/object.ts';
import { hasCode } from './api-error.ts';
import type { Api } from './api.ts';
import { groupVersionPath } from './http-request.ts';

/** A kind to look up on the server. */
export interface KindQuery {
  readonly group: string;
  readonly kind: string;
  /** Acceptable versions, best first. Default: those of the server, in its order of preference. */
  readonly versions?: readonly string[];
}

/** A kind as discovery found it, with the verbs that it takes. */
export interface ServedKind<T extends KubeObject = UnknownObject> extends Kind<T> {
  readonly verbs: readonly string[];
}

interface ApiGroup {
  readonly name: string;
  readonly versions: readonly { readonly version: string }[];
}

interface ApiResourceList {
  readonly resources: readonly { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
}

const CORE: ApiGroup = { name: '', versions: [{ version: 'v1' }] };

/** Asks the server where it serves a kind now. Emits undefined if it does not. */
export function discoverKind<T extends KubeObject = UnknownObject>(
  api: Api,
  { group, kind, versions }: KindQuery,
): Observable<ServedKind<T> | undefined> {
  const versions$ = versions
    ? from(versions)
    : groups(api).pipe(
        filter(({ name }) => name === group),
        mergeMap(({ versions }) => versions.map(({ version }) => version)),
      );
  return versions$.pipe(
    concatMap((version) => kindsAt<T>(api, group, version)),
    filter((served) => served.kind === kind),
    take(1),
    defaultIfEmpty(undefined),
  );
}

/** Every kind that the server has in the wanted groups, each at the most preferred version that serves it. */
export function discoverKinds(
  api: Api,
  wanted: (group: string) => boolean = () => true,
): Observable<ServedKind[]> {
  return groups(api).pipe(
    filter(({ name }) => wanted(name)),
    mergeMap(({ name, versions }) =>
      from(versions).pipe(
        concatMap(({ version }) => kindsAt<UnknownObject>(api, name, version)),
        distinct(({ kind }) => kind),
      ),
    ),
    toArray(),
  );
}

function groups(api: Api): Observable<ApiGroup> {
  return api.read<{ groups: ApiGroup[] }>('/apis').pipe(mergeMap(({ groups }) => of(CORE, ...groups)));
}

function kindsAt<T extends KubeObject>(api: Api, group: string, version: string): Observable<ServedKind<T>> {
  return api.read<ApiResourceList>(groupVersionPath({ group, version })).pipe(
    mergeMap(({ resources }) => resources.filter(({ name }) => !name.includes('/'))),
    map(({ name, kind, namespaced, verbs }) => ({ group, version, kind, plural: name, namespaced, verbs })),
    catchError((error: unknown) => (hasCode(error, 404) ? EMPTY : throwError(() => error))),
  );
}
