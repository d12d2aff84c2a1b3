import { defer, Observable, of, Subject, throwError, timer } from 'rxjs';
import type { ListPage, WatchEvent } from '../streams/api/api.ts';
import {
  ApiError,
  keyFor,
  keyOf,
  labelMatcher,
  parseSelector,
  resourceOf,
  sameData,
  type Api,
  type ApiRequest,
  type Kind,
  type KubeObject,
  type ObjectName,
  type UnknownObject,
} from '../streams/index.ts';
import { applyMergePatch } from '../streams/objects/json.ts';
import { parseJson, stringifyJson } from '../streams/objects/large-integers.ts';

interface Revision {
  readonly resource: string;
  readonly version: number;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

/**
 * A synchronous stand-in for an API server, for marble and property tests. It has versions, generations,
 * conflicts, finalizers and selectors. It has no validation, defaults, paging or discovery, and takes an apply as
 * a merge patch: test what depends on those against `startControlPlane`.
 */
export class MemoryApi implements Api {
  /** Every request so far, watches included. */
  readonly requests: ApiRequest[] = [];
  /** Return an error to fail a request with it. */
  intercept: (request: ApiRequest) => Error | undefined = () => undefined;
  openWatches = 0;

  readonly #objects = new Map<string, Map<string, KubeObject>>();
  readonly #revisions = new Subject<Revision>();
  readonly #disconnects = new Subject<void>();
  #history: Revision[] = [];
  #version = 1;
  #compactedAt = 0;

  get writes(): ApiRequest[] {
    return this.requests.filter(({ verb }) => verb === 'create' || verb === 'patch' || verb === 'delete');
  }

  objects<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...this.#table(kind).values()] as T[];
  }

  /** Creates or replaces an object, as another client would. */
  put<T extends KubeObject>(kind: Kind<T>, object: T): T {
    const before = this.#table(kind).get(keyOf(object));
    const specOf = (each?: KubeObject): unknown => ({
      ...each,
      metadata: each?.metadata.deletionTimestamp,
      status: undefined,
    });
    const metadata = {
      ...object.metadata,
      uid: before?.metadata.uid ?? `uid-${this.#version + 1}`,
      resourceVersion: String(this.#version + 1),
      generation:
        (before?.metadata.generation ?? 0) + (before && sameData(specOf(before), specOf(object)) ? 0 : 1),
    };
    const after = parseJson(stringifyJson({ ...object, metadata })) as T;
    this.#commit(
      kind,
      before,
      metadata.deletionTimestamp && !metadata.finalizers?.length ? undefined : after,
    );
    return after;
  }

  /** Deletes an object, or marks it if it has finalizers. */
  remove(kind: Kind, name: ObjectName): KubeObject | undefined {
    const object = this.#table(kind).get(keyFor(name));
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
    this.#disconnects.next();
  }

  /** Forgets history, so that a watch which is behind gets a 410. */
  compact(): void {
    this.#history = [];
    this.#compactedAt = this.#version;
  }

  request<T>(request: ApiRequest): Observable<T> {
    return defer(() => {
      this.#admit(request);
      return of(this.#answer(request) as T);
    });
  }

  watch(request: ApiRequest): Observable<WatchEvent> {
    const selects = selectorOf(request);
    const eventsOf = ({ resource, version, before, after }: Revision): WatchEvent[] => {
      if (resource !== resourceOf(request.kind)) return [];
      if (after && selects(after))
        return [{ type: before && selects(before) ? 'MODIFIED' : 'ADDED', object: after }];
      if (!before || !selects(before)) return [];
      return [
        {
          type: 'DELETED',
          object: { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } },
        },
      ];
    };
    return defer(() => {
      this.#admit(request);
      let seen = Number(request.query?.resourceVersion);
      if (seen < this.#compactedAt) throw new ApiError(410, 'too old resource version');
      this.openWatches++;
      // Reads the history on each nudge, so a write made while delivering is neither lost nor out of order.
      const next = (): Revision | undefined => this.#history.find(({ version }) => version > seen);
      return new Observable<WatchEvent>((subscriber) => {
        const deliver = (): void => {
          for (let revision = next(); revision; revision = next()) {
            seen = revision.version;
            for (const event of eventsOf(revision)) subscriber.next(event);
          }
        };
        subscriber.add(() => this.openWatches--);
        subscriber.add(
          this.#disconnects.subscribe(() => subscriber.error(new ApiError(0, 'connection reset'))),
        );
        subscriber.next({ type: 'OPENED' });
        subscriber.add(this.#revisions.subscribe(deliver));
        subscriber.add(
          timer(Number(request.query?.timeoutSeconds) * 1000).subscribe(() => subscriber.complete()),
        );
        deliver();
      });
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
    const body = parseJson(stringifyJson(request.body ?? {})) as UnknownObject;
    if (verb === 'list')
      return {
        items: this.objects(kind).filter(selectorOf(request)),
        metadata: { resourceVersion: String(this.#version) },
      };

    const current = this.#table(kind).get(
      verb === 'create' ? keyFor({ namespace, name: body.metadata.name }) : keyFor({ namespace, name }),
    );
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

  #commit(kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (after) this.#table(kind).set(keyOf(after), after);
    else if (before) this.#table(kind).delete(keyOf(before));
    const revision = { resource: resourceOf(kind), version: ++this.#version, before, after };
    this.#history.push(revision);
    this.#revisions.next(revision);
  }

  #table(kind: Kind): Map<string, KubeObject> {
    const table = this.#objects.get(resourceOf(kind)) ?? new Map<string, KubeObject>();
    this.#objects.set(resourceOf(kind), table);
    return table;
  }
}

function selectorOf({ kind, namespace, query }: ApiRequest): (object: KubeObject) => boolean {
  const matches = labelMatcher(parseSelector(String(query?.labelSelector ?? '')));
  return ({ metadata }) =>
    matches(metadata.labels) &&
    (!kind.namespaced || namespace === undefined || namespace === metadata.namespace) &&
    (!query?.fieldSelector || query.fieldSelector === `metadata.name=${metadata.name}`);
}
