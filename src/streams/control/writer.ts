import type { WriteRecord } from '../activity.ts';
import { unlessNotFound } from '../api/api-error.ts';
import type { ApiRequest } from '../api/api.ts';
import { undefinedIfMissing } from '../api/requests.ts';
import { isApplied } from '../objects/applied.ts';
import { isJsonObject, mergePatchBetween, type JsonObject } from '../objects/json.ts';
import { apiVersionOf, type Kind } from '../objects/kind.ts';
import { isDeleting, keyOf, withoutBookkeeping, type KubeObject } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import { firstUnlessAborted } from './abortable.ts';

/** An object as a cache holds it, which may be a projection. */
export type Part<T extends KubeObject> = KubeObject & Partial<T>;

export interface WriteGuard {
  readonly signal: AbortSignal;
  /** Throws if this run may not write now. */
  readonly check: () => void;
  readonly isDryRun: boolean;
  readonly record: (write: WriteRecord) => void;
}

export interface UpdateOptions {
  /**
   * By default a write carries the resourceVersion, and fails with a conflict if the object has moved on.
   * Set this only when what is written does not depend on the object's own state.
   */
  readonly unconditional?: boolean;
}

/**
 * The one place that writes pass. It skips those that would change nothing, refuses those of a run that was
 * aborted or is not the leader's, and can run dry. Each method returns the object as it now is.
 */
export class Writer {
  readonly #cluster: Cluster;
  readonly #guard: WriteGuard;

  constructor(cluster: Cluster, guard: WriteGuard) {
    this.#cluster = cluster;
    this.#guard = guard;
  }

  get isDryRun(): boolean {
    return this.#guard.isDryRun;
  }

  /** The same guards, for writes to another cluster. */
  to(cluster: Cluster): Writer {
    return new Writer(cluster, this.#guard);
  }

  create<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>): Promise<T> {
    return this.#send('create', object, { verb: 'create', kind, body: typed(kind, object) });
  }

  /** Sends only the difference, as a merge patch, so fields that a projection left out stay as they are. */
  update<T extends KubeObject>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    next: Part<NoInfer<T>>,
    options?: UpdateOptions,
  ): Promise<T> {
    const patch = mergePatchBetween(comparable(current), comparable(next));
    return this.#patch(kind, current, next, patch, options);
  }

  updateStatus<T extends KubeObject & { status?: unknown }>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    status: NoInfer<T>['status'],
    options?: UpdateOptions,
  ): Promise<T> {
    const patch = mergePatchBetween({ status: current.status }, { status });
    return this.#patch(kind, current, { ...current, status }, patch, options, 'status');
  }

  /**
   * Server-side apply. It reads the object live first, because only `managedFields` can tell whether a field
   * that we no longer want is still there.
   */
  async apply<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<T>,
    options: { fieldManager: string; force?: boolean },
  ): Promise<T> {
    const { name, namespace } = object.metadata;
    const body = typed(kind, object);
    const live$ = this.#cluster.api
      .request<T>({ verb: 'get', kind, name, namespace })
      .pipe(undefinedIfMissing());
    const live = await firstUnlessAborted(live$, this.#guard.signal);
    if (live && isApplied(body, live, options.fieldManager))
      return this.#skip('apply', kind, withoutBookkeeping(live));
    return this.#send('apply', object, { verb: 'patch', patchType: 'apply', kind, body, query: options });
  }

  /** Deletes that very object, never a later one of its name. One that is already gone or going is no error. */
  async delete(kind: Kind, current: KubeObject, { unconditional }: UpdateOptions = {}): Promise<void> {
    if (isDeleting(current)) return void this.#skip('delete', kind, current);
    const body = { preconditions: preconditions(current, unconditional), propagationPolicy: 'Background' };
    await this.#send('delete', current, { verb: 'delete', kind, body }).catch(unlessNotFound);
  }

  /** A write outside Kubernetes, such as to a cloud. A dry run returns undefined. Keep secrets out of `target`. */
  async effect<R>(target: string, run: (signal: AbortSignal) => Promise<R>): Promise<R | undefined> {
    const { signal } = this.#guard;
    return this.#guarded('effect', target, () => run(signal));
  }

  /** For a request that the methods above cannot express, such as a strategic merge patch. It is never skipped. */
  request<T extends KubeObject>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    request: Pick<ApiRequest, 'body' | 'patchType' | 'subresource'>,
  ): Promise<T> {
    return this.#send('update', current as T, { ...request, verb: 'patch', kind });
  }

  async #patch<T extends KubeObject>(
    kind: Kind<T>,
    current: KubeObject,
    next: KubeObject,
    patch: unknown,
    options?: UpdateOptions,
    subresource?: string,
  ): Promise<T> {
    if (!isJsonObject(patch)) return this.#skip('update', kind, current as T);
    patch.metadata = Object.assign({}, patch.metadata, preconditions(current, options?.unconditional));
    return this.#send('update', next as T, { verb: 'patch', kind, subresource, body: patch });
  }

  async #send<T extends KubeObject>(verb: WriteRecord['verb'], object: T, request: ApiRequest): Promise<T> {
    const { name, namespace } = object.metadata;
    const target = targetOf(request.kind, object) + (request.subresource ? ` ${request.subresource}` : '');
    const answer$ = this.#cluster.send<T>({ name, namespace, ...request }, object);
    return (
      (await this.#guarded(verb, target, () => firstUnlessAborted(answer$, this.#guard.signal))) ?? object
    );
  }

  #guarded<R>(verb: WriteRecord['verb'], target: string, write: () => Promise<R>): Promise<R> | undefined {
    const { check, isDryRun, record } = this.#guard;
    check();
    record({ verb, target, result: isDryRun ? 'dry-run' : 'sent' });
    return isDryRun ? undefined : write();
  }

  #skip<T extends KubeObject>(verb: WriteRecord['verb'], kind: Kind, object: T): T {
    this.#guard.record({ verb, target: targetOf(kind, object), result: 'skipped' });
    return object;
  }
}

function targetOf(kind: Kind, object: KubeObject): string {
  return `${kind.kind} ${keyOf(object)}`;
}

function typed<T extends KubeObject>(kind: Kind, object: T): T {
  return { ...object, apiVersion: apiVersionOf(kind), kind: kind.kind };
}

function preconditions(
  { metadata: { uid, resourceVersion } }: KubeObject,
  unconditional = false,
): JsonObject {
  return unconditional ? { uid } : { uid, resourceVersion };
}

/** The server stores no empty metadata field, and removing the last annotation must not remove unseen ones. */
function comparable(object: KubeObject): KubeObject {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = object.metadata;
  return { ...object, metadata: { ...object.metadata, labels, annotations, finalizers, ownerReferences } };
}
