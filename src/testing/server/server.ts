import { catchError, defer, map, of, throwError, type Observable } from 'rxjs';
import { refusal } from '../../streams/api/api-error.ts';
import type { Api, ApiRequest, WatchEvent } from '../../streams/api/api.ts';
import { toHttp } from '../../streams/api/http-request.ts';
import type { CustomKind } from '../../streams/crd/custom-kind.ts';
import { Namespace } from '../../streams/objects/builtin-kinds.ts';
import { sameData } from '../../streams/objects/json.ts';
import { resourceOf, type Kind } from '../../streams/objects/kind.ts';
import { isDeleting, keyOf, type KubeObject, type UnknownObject } from '../../streams/objects/object.ts';
import { review, type Review, type WebhookHost } from './admission.ts';
import { authorize, type User } from './authorize.ts';
import { Catalog, notServed, type Served } from './catalog.ts';
import { collectGarbage, remove, save } from './lifecycle.ts';
import { completed, decoded, requested } from './prepare.ts';
import { conflict, failure, notFound, StatusError } from './status.ts';
import { copyOf, Storage } from './storage.ts';

/** What a request did to an object. */
export interface Effect {
  readonly type: 'create' | 'update' | 'status' | 'delete';
  readonly kind: Kind;
  readonly object: KubeObject;
}

/** One client of the server. */
export interface Connection extends User {
  /** Sees each request first, and fails it by throwing. */
  readonly intercept?: (request: ApiRequest) => void;
  readonly onEffect?: (effect: Effect) => void;
  readonly onError?: (error: Error, request: ApiRequest) => void;
}

/** An API server in memory that follows the real one's rules. The contract suite holds both to them. */
export class SimulatedServer {
  readonly catalog: Catalog;
  readonly #storage = new Storage();
  readonly #webhooks: WebhookHost;
  #serial = 0;

  constructor(kinds: readonly CustomKind[], webhooks: WebhookHost) {
    this.catalog = new Catalog(kinds);
    this.#webhooks = webhooks;
    for (const name of ['default', webhooks.installation.namespace]) this.addNamespace(name);
  }

  connect(connection: Connection): Api {
    const answer = <T>(
      asked: ApiRequest,
      respond: (request: ApiRequest, served: Served) => Observable<T> | Promise<T>,
    ): Observable<T> =>
      defer(() => {
        // It refuses the names that no URL can hold.
        toHttp(asked);
        connection.intercept?.(asked);
        const request = {
          ...asked,
          name: asked.verb === 'create' ? undefined : asked.name,
          namespace: asked.kind.namespaced ? asked.namespace : undefined,
          body: asked.body === undefined ? undefined : copyOf(asked.body),
        };
        authorize(connection, request);
        const served = this.catalog.served(request.kind);
        checkFieldSelector(served, request);
        return respond(request, served);
      }).pipe(
        catchError((thrown: Error) => {
          const error = asClientSees(thrown, asked);
          connection.onError?.(error, asked);
          return throwError(() => error);
        }),
      );
    return {
      request: <T>(asked: ApiRequest) =>
        answer(asked, (request, served) => this.#handle(request, served, connection)) as Observable<T>,
      watch: (asked) =>
        answer(asked, (request) =>
          this.#storage
            .watch(request)
            .pipe(
              map((event): WatchEvent =>
                'object' in event ? { ...event, object: this.#shown(event.object, request) } : event,
              ),
            ),
        ),
      read: <T>(path: string) =>
        defer(() => of(this.catalog.read(path) as T)).pipe(
          catchError((error: Error) => throwError(() => asClientSees(error))),
        ),
      close: () => undefined,
    };
  }

  /** Copies of a kind's objects, by key. */
  list(request: ApiRequest): KubeObject[] {
    return this.#storage
      .list(request)
      .items.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
      .map((object) => this.#shown(object, request));
  }

  addNamespace(name: string): void {
    if (this.#storage.get(Namespace, { name })) return;
    const served = this.catalog.served(Namespace);
    const object = decoded(served, { apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    save(this.#storage, Namespace, undefined, completed(served, object, undefined, false, ++this.#serial));
  }

  /** Removes a kind's objects, whatever their finalizers, and stops serving it. */
  uninstall(kind: Kind): void {
    this.catalog.uninstall(kind);
    for (const object of this.#storage.objects(kind)) this.#storage.commit(kind, object, undefined);
    collectGarbage(this.#storage, this.catalog);
    this.#storage.disconnect(kind);
  }

  /** Breaks every open watch. */
  disconnect(): void {
    this.#storage.disconnect();
  }

  async #handle(request: ApiRequest, served: Served, connection: Connection): Promise<unknown> {
    // As on a network, nothing happens within the caller's own stack.
    await Promise.resolve();
    const { verb, kind, name = '', namespace, subresource } = request;
    if (subresource && (subresource !== 'status' || !served.hasStatus)) throw notServed();
    if (verb === 'list') return { metadata: this.#storage.list(request).metadata, items: this.list(request) };
    // Another write may land while this one waits for a webhook, and then this one starts again.
    for (;;) {
      const stored = this.#storage.get(kind, { name, namespace });
      const mayCreate = verb === 'create' || (request.patchType === 'apply' && !subresource);
      if (!stored && !mayCreate) throw notFound(kind, name);
      if (stored && verb === 'get') return this.#shown(stored, request);
      const commit = await (stored && verb === 'delete'
        ? this.#prepareDelete(request, stored, connection)
        : this.#prepareWrite(request, served, stored, connection));
      if (this.#storage.get(kind, { name, namespace }) === stored) return commit();
    }
  }

  async #prepareWrite(
    request: ApiRequest,
    served: Served,
    stored: KubeObject | undefined,
    connection: Connection,
  ): Promise<() => unknown> {
    const { verb, kind, namespace = '', subresource } = request;
    const old = stored && this.#shown(stored, { kind });
    let next = requested(served, request, old, connection.agent);
    if (!stored) {
      const { name, uid } = next.metadata;
      authorize(connection, { ...request, verb: 'create' });
      if (verb === 'patch' && uid)
        throw conflict(
          kind,
          name,
          `uid mismatch: the provided object specified UID ${uid}, and no existing object was found`,
        );
      if (kind.namespaced && !this.#storage.get(Namespace, { name: namespace }))
        throw notFound(Namespace, namespace);
    }
    const operation = stored ? 'UPDATE' : 'CREATE';
    const admitted = async (
      type: 'mutating' | 'validating',
      object: UnknownObject,
    ): Promise<UnknownObject> =>
      subresource
        ? object
        : ((await this.#review(type, request, connection, { operation, object, old })) ?? object);
    next = decoded(served, await admitted('mutating', next));
    next = completed(served, next, old, !!subresource, stored ? 0 : ++this.#serial);
    await admitted('validating', next);

    return () => {
      const storedKind = this.catalog.stored(kind);
      if (!stored && this.#storage.get(kind, next.metadata))
        throw failure(409, 'AlreadyExists', `${resourceOf(kind)} "${next.metadata.name}" already exists`);
      if (request.query?.dryRun) return next;
      const converted = decoded(this.catalog.served(storedKind), this.catalog.convert(next, storedKind));
      const saved = save(this.#storage, kind, stored, converted);
      const object = this.#shown(saved, request);
      if (saved === stored) return object;
      connection.onEffect?.({
        type: !stored ? 'create' : subresource ? 'status' : 'update',
        kind,
        object: copyOf(object),
      });
      if (isDeleting(saved) || !sameData(saved.metadata.ownerReferences, stored?.metadata.ownerReferences))
        collectGarbage(this.#storage, this.catalog);
      return object;
    };
  }

  async #prepareDelete(
    request: ApiRequest,
    stored: KubeObject,
    connection: Connection,
  ): Promise<() => unknown> {
    const { kind } = request;
    const { preconditions = {}, propagationPolicy } = (request.body ?? {}) as {
      preconditions?: Partial<KubeObject['metadata']>;
      propagationPolicy?: string;
    };
    for (const field of ['uid', 'resourceVersion'] as const) {
      const [wanted, actual] = [preconditions[field], stored.metadata[field]];
      if (wanted && wanted !== actual)
        throw conflict(
          kind,
          stored.metadata.name,
          `Precondition failed: ${field} in precondition: ${wanted}, in object meta: ${actual}`,
        );
    }
    const old = this.#shown(stored, { kind });
    for (const type of ['mutating', 'validating'] as const)
      await this.#review(type, request, connection, { operation: 'DELETE', old });
    return () => {
      const kept = request.query?.dryRun ? stored : remove(this.#storage, kind, stored, propagationPolicy);
      if (kept !== stored) connection.onEffect?.({ type: 'delete', kind, object: old });
      collectGarbage(this.#storage, this.catalog);
      return kept ? this.#shown(kept, request) : { kind: 'Status', status: 'Success', metadata: {} };
    };
  }

  #review(
    type: 'mutating' | 'validating',
    { kind, namespace, query, onWarning }: ApiRequest,
    { username }: User,
    change: Pick<Review, 'operation' | 'object' | 'old'>,
  ): Promise<UnknownObject | undefined> {
    const home = namespace
      ? this.#storage.get(Namespace, { name: namespace })
      : resourceOf(kind) === 'namespaces' && (change.object ?? change.old);
    return review(type, this.#webhooks, this.catalog, {
      ...change,
      kind,
      userInfo: { username },
      dryRun: !!query?.dryRun,
      namespaceLabels: home ? home.metadata.labels : undefined,
      warn: (message) => onWarning?.(message),
    });
  }

  /** A copy of a stored object, in the version and form that a request asks for. */
  #shown(
    stored: KubeObject,
    { kind, metadataOnly }: Pick<ApiRequest, 'kind' | 'metadataOnly'>,
  ): UnknownObject {
    const object = this.catalog.convert(copyOf(stored) as UnknownObject, kind);
    if (metadataOnly)
      return { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata };
    return object.apiVersion === stored.apiVersion ? object : decoded(this.catalog.served(kind), object);
  }
}

function asClientSees(error: Error, request?: ApiRequest): Error {
  return error instanceof StatusError ? refusal(error.status.code, error.status, request) : error;
}

function checkFieldSelector({ schema }: Served, { query }: ApiRequest): void {
  const fields = String(query?.fieldSelector ?? '').match(/(?<=^|(?<!\\),)[^!=,]+/g) ?? [];
  const unknown = schema && fields.find((field) => !['metadata.name', 'metadata.namespace'].includes(field));
  if (unknown) throw failure(400, 'BadRequest', `field label not supported: ${unknown}`);
}
