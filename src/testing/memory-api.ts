import { defer, of, throwError, type Observable } from 'rxjs';
import type { ListPage, WatchEvent } from '../streams/api/api.ts';
import {
  ApiError,
  keyOf,
  sameData,
  type Api,
  type ApiRequest,
  type Kind,
  type KubeObject,
  type ObjectName,
  type UnknownObject,
} from '../streams/index.ts';
import { applyMergePatch } from '../streams/objects/json.ts';
import { copyOf, Storage } from './server/storage.ts';

/**
 * A synchronous stand-in for an API server, for marble and property tests. It has versions, generations,
 * conflicts, finalizers and selectors. It has no validation, defaults, paging or discovery, and takes an apply as
 * a merge patch: test what depends on those with `simulate` or `startControlPlane`.
 */
export class MemoryApi implements Api {
  /** Every request so far, watches included. */
  readonly requests: ApiRequest[] = [];
  /** Return an error to fail a request with it. */
  intercept: (request: ApiRequest) => Error | undefined = () => undefined;

  readonly #storage = new Storage();

  get openWatches(): number {
    return this.#storage.openWatches;
  }

  get writes(): ApiRequest[] {
    return this.requests.filter(({ verb }) => verb === 'create' || verb === 'patch' || verb === 'delete');
  }

  objects<T extends KubeObject>(kind: Kind<T>): T[] {
    return this.#storage.objects(kind) as T[];
  }

  /** Creates or replaces an object, as another client would. */
  put<T extends KubeObject>(kind: Kind<T>, object: T): T {
    const before = this.#storage.get(kind, object.metadata);
    const specOf = (each?: KubeObject): unknown => ({
      ...each,
      metadata: each?.metadata.deletionTimestamp,
      status: undefined,
    });
    const metadata = {
      ...object.metadata,
      uid: before?.metadata.uid ?? `uid-${this.#storage.nextVersion}`,
      resourceVersion: this.#storage.nextVersion,
      generation:
        (before?.metadata.generation ?? 0) + (before && sameData(specOf(before), specOf(object)) ? 0 : 1),
    };
    const after = copyOf({ ...object, metadata });
    this.#storage.commit(
      kind,
      before,
      metadata.deletionTimestamp && !metadata.finalizers?.length ? undefined : after,
    );
    return after;
  }

  /** Deletes an object, or marks it if it has finalizers. */
  remove(kind: Kind, name: ObjectName): KubeObject | undefined {
    const object = this.#storage.get(kind, name);
    if (!object || object.metadata.deletionTimestamp) return object;
    return this.put(kind, {
      ...object,
      metadata: {
        ...object.metadata,
        deletionTimestamp: '2000-01-01T00:00:00Z',
        deletionGracePeriodSeconds: 0,
      },
    });
  }

  /** Breaks every open watch. */
  disconnect(): void {
    this.#storage.disconnect();
  }

  /** Forgets history, so that a watch which is behind gets a 410. */
  compact(): void {
    this.#storage.compact();
  }

  request<T>(request: ApiRequest): Observable<T> {
    return defer(() => {
      this.#admit(request);
      return of(this.#answer(request) as T);
    });
  }

  watch(request: ApiRequest): Observable<WatchEvent> {
    return defer(() => {
      this.#admit(request);
      return this.#storage.watch(request);
    });
  }

  read<T>(path: string): Observable<T> {
    return throwError(() => new ApiError(404, `${path} is not served from memory`));
  }

  close(): void {
    this.disconnect();
  }

  #admit(request: ApiRequest): void {
    this.requests.push(request);
    const error = this.intercept(request);
    if (error) throw error;
  }

  #answer(request: ApiRequest): KubeObject | ListPage | undefined {
    const { verb, kind, name = '', namespace, subresource, patchType } = request;
    const body = copyOf(request.body ?? {}) as UnknownObject;
    if (verb === 'list') return this.#storage.list(request);

    const current = this.#storage.get(kind, {
      namespace,
      name: verb === 'create' ? body.metadata.name : name,
    });
    if (verb === 'create' && current)
      throw new ApiError(409, `${keyOf(current)} already exists`, { reason: 'AlreadyExists' });
    if (!current && (verb === 'create' || patchType === 'apply'))
      return this.put(kind, { ...body, metadata: { ...body.metadata, namespace } });
    if (!current) throw new ApiError(404, `${name} not found`, { reason: 'NotFound' });
    if (verb === 'get') return current;

    const expected = (body.preconditions ?? body.metadata ?? {}) as Partial<KubeObject['metadata']>;
    if (
      (['uid', 'resourceVersion'] as const).some(
        (field) => expected[field] && expected[field] !== current.metadata[field],
      )
    ) {
      throw new ApiError(409, `${name} has been modified`, { reason: 'Conflict' });
    }
    if (verb === 'delete') return this.remove(kind, current.metadata);
    if (patchType === 'json' || patchType === 'strategic')
      throw new ApiError(415, `${patchType} patches are not served from memory`);
    const patched = applyMergePatch(current, subresource ? { status: body.status } : body) as KubeObject;
    return sameData(patched, current) ? current : this.put(kind, patched);
  }
}
