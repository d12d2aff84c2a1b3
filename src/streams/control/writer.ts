import type { WriteRecord } from '../activity.ts';
import { unlessNotFound } from '../api/api-error.ts';
import type { ApiRequest } from '../api/api.ts';
import { isJsonObject, mergePatchBetween, own, sameData, type JsonObject } from '../objects/json.ts';
import { keepHidden, replacedPaths } from '../objects/keep-hidden.ts';
import { apiVersionOf, type Kind, type Writable } from '../objects/kind.ts';
import { isDeleting, keyOf, type KubeObject } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import { appliedBody } from '../watch/last-applied.ts';
import { fieldsIn } from './loop-messages.ts';
import type { Revisions, RunWrites } from './run-writes.ts';
import {
  admit,
  readRaw,
  recordFailure,
  sendWrite,
  targetOf,
  type Write,
  type WriteGuard,
} from './write-sender.ts';

/** An object as a cache holds it, which may be a projection. */
export type Part<T extends KubeObject> = KubeObject & Partial<T>;

/** The options of `update`, `updateStatus` and `delete`. */
export interface UpdateOptions {
  /**
   * By default a write carries the resourceVersion, and fails with a conflict if the object has moved on.
   * Set this only when what is written does not depend on the object's own state.
   */
  readonly unconditional?: boolean;
}

/** The options of `delete`. */
export interface DeleteOptions extends UpdateOptions {
  /** What becomes of the objects that it owns. Default `Background`: they go after it. */
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

/** An object that has a `generateName` in place of a name. */
export type Unnamed<T extends KubeObject> = Omit<T, 'metadata'> & {
  metadata: Omit<KubeObject['metadata'], 'name'> & { name?: undefined; generateName: string };
};

/** The options of `apply` and `applyStatus`. */
export interface ApplyOptions {
  readonly fieldManager: string;
  /** Takes over fields that another manager has set to other values, instead of failing with a conflict. */
  readonly force?: boolean;
  /** Never skips, and so keeps no copy of the object: for a caller that has its own way to tell. */
  readonly always?: boolean;
  /** Fails with a conflict unless the object has this uid, or with `null` unless there is none of its name. */
  readonly uid?: string | null;
}

/**
 * The one place that writes pass. It skips those that would change nothing, refuses those of a run that was
 * aborted or is not the leader's, and can run dry. Each method returns the object as it now is. Await every write.
 *
 * @example
 * ```ts
 * import { Ingress, withMetadata, type ReconcileObject } from 'kube-weir';
 *
 * const publish: ReconcileObject<Ingress> = async (ingress, { write }) => {
 *   await write.update(Ingress, ingress, withMetadata(ingress, { labels: { published: 'true' } }));
 *   await write.updateStatus(Ingress, ingress, { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } });
 * };
 * ```
 */
export class Writer {
  readonly #cluster: Cluster;
  readonly #guard: WriteGuard;
  readonly #writes: RunWrites;

  /** @internal */
  constructor(cluster: Cluster, guard: WriteGuard, writes: RunWrites) {
    this.#cluster = cluster;
    this.#guard = guard;
    this.#writes = writes;
  }

  /** Whether this run's writes are only logged. */
  get isDryRun(): boolean {
    return this.#guard.isDryRun;
  }

  /** The same guards, for writes to another cluster. */
  to(cluster: Cluster): Writer {
    return new Writer(cluster, this.#guard, this.#writes);
  }

  /** Fails with a 409 if the name is taken. With `generateName` the server chooses one, so each call makes an object. */
  create<T extends KubeObject, Input extends KubeObject>(
    kind: Kind<T, Input>,
    wanted: Writable<T, Input> | Unnamed<Writable<T, Input>>,
  ): Promise<T> {
    const { name, generateName = '' } = wanted.metadata;
    const object = (name ? wanted : { ...wanted, metadata: { ...wanted.metadata, name: generateName } }) as T;
    const request: ApiRequest = { verb: 'create', kind, body: typed(kind, wanted as KubeObject) };
    return this.#start(kind, object, () =>
      this.#send({ verb: 'create', object, request, isRepeatable: !name }),
    );
  }

  /**
   * Sends only the difference, as a merge patch. What a projection left out of `current` stays as it is, in lists
   * too. If that cannot be done, because a list's items have no uid, name or type, the write is refused.
   */
  update<T extends KubeObject>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    next: Part<NoInfer<T>>,
    options: UpdateOptions = {},
  ): Promise<T> {
    return this.#start(kind, current, () => this.#patch(kind, current, next, options));
  }

  /** Makes the status what is given. A later call in the same run may pass the same `current`. */
  updateStatus<T extends KubeObject & { status?: unknown }>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    status: NoInfer<T>['status'],
    options: UpdateOptions = {},
  ): Promise<T> {
    return this.#start(kind, current, () => {
      const { asked, latest } = this.#revisionsOf(kind, current) ?? {};
      const seen =
        asked && !sameData(current.status, own(latest, 'status')) ? { ...current, ...asked } : current;
      return this.#patch(kind, seen, { ...current, status }, options, 'status');
    });
  }

  /**
   * Server-side apply. It is skipped only if this process last applied the same body, and an open watch shows the
   * object unchanged since, status aside.
   */
  apply<T extends KubeObject, Input extends KubeObject>(
    kind: Kind<T, Input>,
    object: Writable<T, Input>,
    options: ApplyOptions,
  ): Promise<T> {
    return this.#apply(kind, object as T, options);
  }

  /** Server-side apply of the status, for one that several managers share. It is skipped as `apply` is. */
  applyStatus<T extends KubeObject & { status?: unknown }>(
    kind: Kind<T>,
    { metadata }: KubeObject,
    status: Partial<NoInfer<T>['status']>,
    options: ApplyOptions,
  ): Promise<T> {
    const { name, namespace, uid } = metadata;
    return this.#apply(kind, { metadata: { name, namespace }, status } as T, { uid, ...options }, 'status');
  }

  /** Deletes that very object, never a later one of its name. One that is already gone or going is no error. */
  delete(
    kind: Kind,
    current: KubeObject,
    { unconditional, propagationPolicy = 'Background' }: DeleteOptions = {},
  ): Promise<void> {
    return this.#start(kind, current, async () => {
      if (isDeleting(current)) return void this.#skip('delete', kind, current);
      const object = this.#revisionsOf(kind, current)?.latest ?? current;
      const body = { preconditions: preconditions(object, unconditional), propagationPolicy };
      await this.#send({
        verb: 'delete',
        object,
        request: { verb: 'delete', kind, body },
        content: null,
      }).catch(unlessNotFound);
    });
  }

  /** A write outside Kubernetes, such as to a cloud. A dry run returns undefined. Keep secrets out of `target`. */
  effect<R>(target: string, run: (signal: AbortSignal) => Promise<R>): Promise<R | undefined> {
    return this.#outside(target, run, true);
  }

  /** As `effect`, but with no need for the Lease: for what is this replica's own, such as a local server or file. */
  local<R>(target: string, run: (signal: AbortSignal) => R | Promise<R>): Promise<R | undefined> {
    return this.#outside(target, run, false);
  }

  /**
   * For a patch that the methods above cannot express, such as a strategic merge patch. It is never skipped. For
   * the `scale` subresource it returns a Scale, and caches learn of the change from their watches.
   */
  request<T extends KubeObject>(
    kind: Kind<T>,
    current: Part<NoInfer<T>>,
    request: Pick<ApiRequest, 'body' | 'patchType' | 'subresource'>,
  ): Promise<T> {
    return this.#start(kind, current, () =>
      this.#send({ verb: 'update', object: current as T, request: { ...request, verb: 'patch', kind } }),
    );
  }

  #apply<T extends KubeObject>(
    kind: Kind,
    object: T,
    { fieldManager, force, always, uid }: ApplyOptions,
    subresource?: 'status',
  ): Promise<T> {
    return this.#start(kind, object, async () => {
      const content = typed(kind, object);
      const applied = always ? undefined : appliedBody(content, `${fieldManager} ${subresource}`);
      for (const cache of this.#cluster.cachesOf(kind, object.metadata)) {
        const result = applied && cache.resultOfApply(keyOf(object), applied);
        if (result && (uid === undefined || uid === result.metadata.uid))
          return this.#skip('apply', kind, result as T);
      }
      // The server ignores the version of an apply that creates, and no stored object has this one.
      const precondition = uid === null ? { resourceVersion: '1' } : uid && { uid };
      const body = { ...content, metadata: { ...content.metadata, ...precondition } };
      const request: ApiRequest = {
        verb: 'patch',
        patchType: 'apply',
        kind,
        subresource,
        body,
        query: { fieldManager, force },
      };
      return this.#send({ verb: 'apply', object, request, content, applied });
    });
  }

  async #patch<T extends KubeObject>(
    kind: Kind<T>,
    current: KubeObject,
    next: KubeObject,
    { unconditional }: UpdateOptions,
    subresource?: 'status',
  ): Promise<T> {
    const part = (object: KubeObject): unknown =>
      subresource ? { status: own(object, 'status') } : comparable(object);
    const earlier = this.#revisionsOf(kind, current);
    const base = earlier?.latest ?? current;
    const seen = part(current);
    const wanted = mergePatchBetween(seen, part(next));
    if (!isJsonObject(wanted)) return this.#skip('update', kind, base as T);

    const whole = earlier?.latest ?? (await this.#wholeObject(kind, current, replacedPaths(wanted, seen)));
    // If the object has moved on, the server answers with a conflict, and what differs was not hidden.
    const isStale = !unconditional && whole?.metadata.resourceVersion !== base.metadata.resourceVersion;
    const content = (
      whole && whole !== current && !isStale ? keepHidden(wanted, seen, whole) : wanted
    ) as JsonObject;
    const metadata = { ...(content.metadata as object | undefined), ...preconditions(base, unconditional) };
    const request: ApiRequest = { verb: 'patch', kind, subresource, body: { ...content, metadata } };
    const latest = await this.#send({ verb: 'update', object: next as T, request, content });
    if (this.isDryRun) return latest;

    const version = latest.metadata.resourceVersion;
    // The write that removes the last finalizer is answered with the old version too.
    if (version === current.metadata.resourceVersion && !isDeleting(latest))
      this.#warnOfNoEffect(kind, current, content);
    else if (!subresource && content.status && sameData(own(latest, 'status'), own(current, 'status')))
      this.#warnOfNoEffect(kind, current, { status: content.status });
    if (unconditional) return latest;
    const versions = [...(earlier?.versions ?? [current.metadata.resourceVersion]), version];
    const asked = subresource ? { status: own(next, 'status') } : earlier?.asked;
    this.#writes.revisions.set(this.#cluster.id + targetOf(kind, current), { versions, latest, asked });
    return latest;
  }

  /** A copy that lacks nothing at these paths. Undefined if nothing suggests that `current` is a projection. */
  #wholeObject(
    kind: Kind,
    current: KubeObject,
    paths: (readonly string[])[],
  ): KubeObject | undefined | Promise<KubeObject | undefined> {
    if (paths.length === 0) return undefined;
    let isHidden = false;
    for (const cache of this.#cluster.cachesOf(kind, current.metadata)) {
      const cached = cache.get(keyOf(current));
      if (paths.some((path) => cache.hides(path))) isHidden = true;
      else if (cached?.metadata.resourceVersion === current.metadata.resourceVersion) return cached;
    }
    return isHidden ? readRaw(this.#cluster, this.#guard, kind, current) : undefined;
  }

  #warnOfNoEffect(kind: Kind, current: KubeObject, patch: JsonObject): void {
    this.#guard.warn(
      `the API server stored no change of ${fieldsIn(patch)} in ${targetOf(kind, current)}: check that the schema has the field, that the value is spelled as the server keeps it, and that status goes through updateStatus`,
    );
  }

  /** What this run's earlier writes made of the object, if `current` is from before or between them. */
  #revisionsOf(kind: Kind, current: KubeObject): Revisions | undefined {
    const { revisions } = this.#writes;
    const found = revisions.size > 0 ? revisions.get(this.#cluster.id + targetOf(kind, current)) : undefined;
    return found?.versions.includes(current.metadata.resourceVersion) ? found : undefined;
  }

  #outside<R>(
    target: string,
    run: (signal: AbortSignal) => R | Promise<R>,
    needsLease: boolean,
  ): Promise<R | undefined> {
    const guard = this.#guard;
    return this.#writes.start(target, false, async () => {
      const intent = { verb: 'effect', target } as const;
      if (!admit(guard, intent, needsLease)) return undefined;
      let result: R;
      try {
        result = await run(guard.signal);
      } catch (error) {
        recordFailure(guard, intent, error);
        throw error;
      }
      guard.record({ ...intent, result: needsLease ? 'sent' : 'local' });
      // One with a new target shows that the key makes progress.
      if (needsLease) guard.loops?.check(target, undefined).done(undefined);
      return result;
    });
  }

  #start<R>(kind: Kind, object: KubeObject, write: () => Promise<R>): Promise<R> {
    return this.#writes.start(targetOf(kind, object), true, write);
  }

  #send<T extends KubeObject>(write: Write<T>): Promise<T> {
    return sendWrite(this.#cluster, this.#guard, write);
  }

  #skip<T extends KubeObject>(verb: WriteRecord['verb'], kind: Kind, object: T): T {
    this.#guard.record({
      verb,
      target: targetOf(kind, object),
      object: { kind: kind.kind, key: keyOf(object) },
      result: 'skipped',
    });
    return object;
  }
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
