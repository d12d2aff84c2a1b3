import { randomUUID } from 'node:crypto';
import {
  combineLatest,
  concatMap,
  distinctUntilChanged,
  finalize,
  from,
  map,
  mergeMap,
  of,
  tap,
  toArray,
  type Observable,
} from 'rxjs';
import type { Observe } from '../activity.ts';
import { hasCode } from '../api/api-error.ts';
import type { Api, ApiRequest } from '../api/api.ts';
import { listPages, undefinedIfMissing } from '../api/requests.ts';
import { systemClock, type Clock } from '../clock.ts';
import { resourceOf, type Kind } from '../objects/kind.ts';
import { keyOf, withoutBookkeeping, type KubeObject, type ObjectName } from '../objects/object.ts';
import { formatSelector, labelMatcher, type LabelSelector } from '../objects/selector.ts';
import { collectionOf, sameState, type Collection, type CollectionState } from '../collection/collection.ts';
import { KeyedSubject } from '../collection/keyed-subject.ts';
import { Multimap } from '../collection/multimap.ts';
import { select } from '../collection/select.ts';
import { shareByKey } from '../collection/share-by-key.ts';
import { matchesFields } from '../objects/field-selector.ts';
import { Cache, type CacheReader } from './cache.ts';
import type { AppliedBody } from './last-applied.ts';
import { listAndWatch, type WatcherEvent, type WatchRequest } from './list-and-watch.ts';
import type { WriteResponse } from './pending-writes.ts';
import { Projection } from './projection.ts';
import { StallProbe } from './stall-probe.ts';

/** Which objects of a kind to list or watch. */
export interface Query {
  /** Default: all namespaces. */
  readonly namespace?: string;
  readonly name?: string;
  readonly selector?: LabelSelector;
  /** As kubectl takes it, such as `spec.nodeName=a,status.phase!=Failed`. Each kind allows only some fields. */
  readonly fieldSelector?: string;
  /** The server sends metadata alone. */
  readonly metadataOnly?: boolean;
}

/** What to watch, and what to keep of it. */
export interface WatchOptions<T, P> extends Query {
  /**
   * What the cache keeps of each object. Its name, namespace, uid, resourceVersion, generation, deletionTimestamp
   * and finalizers are kept in any case. Define it once: watches are shared by its identity. If it throws, that is
   * reported and the object's metadata alone is kept.
   */
  readonly project?: (object: T) => P;
  /** While the kind's CRD is missing, the collection is empty and its state says `isAbsent`, which is no problem. */
  readonly optional?: boolean;
}

/** One API server, and the watches that are open on it. */
export interface Cluster {
  readonly id: string;
  readonly api: Api;
  readonly clock: Clock;
  /** Callers with equal arguments share one connection and one cache. */
  watch<T extends KubeObject, P extends KubeObject = T>(
    kind: Kind<T>,
    options?: WatchOptions<T, P>,
  ): Collection<P>;
  /** A live read, past the caches. */
  get<T extends KubeObject>(kind: Kind<T>, name: ObjectName): Observable<T | undefined>;
  /** A live list, past the caches. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query): Observable<T[]>;
  /**
   * Sends a request about one object, and updates the caches from the answer before emitting it.
   * Nothing guards it: reconcilers write through their context.
   */
  send<T extends KubeObject>(request: ApiRequest, current?: KubeObject, applied?: AppliedBody): Observable<T>;
  /** @internal The answers to `send` for one object. */
  responses$(kind: Kind, key: string): Observable<WriteResponse>;
  /** @internal The open watches whose namespace and name cover an object. */
  cachesOf(kind: Kind, name: ObjectName): CacheReader[];
}

/** The options of `createCluster`. */
export interface ClusterOptions {
  /** Tells this cluster's watches from another's in logs and metrics. */
  readonly name?: string;
  readonly clock?: Clock;
  readonly observe?: Observe;
  /** Watches and lists that name no namespace cover only this one, so that a Role is enough. */
  readonly namespace?: string;
  /** As `namespace`, for several: each gets a watch of its own, and a Role in each is enough. */
  readonly namespaces?: readonly string[];
  /** The longest life of one watch request, which bounds how long a silent stall goes unseen. Default 60. */
  readonly watchSeconds?: number;
  /** The longest life of the requests of one watch, whose stall makes all the others reconnect. Default: none does. */
  readonly probeSeconds?: number;
}

interface OpenWatch extends Pick<Query, 'namespace' | 'name' | 'fieldSelector'> {
  readonly cache: Cache<KubeObject>;
}

/**
 * Watches and requests on one API server. A host makes one for its reconcilers, so call this only outside a host.
 *
 * @example
 * ```ts
 * import { createCluster, httpApi, loadKubeConfig, Pod } from 'kube-weir';
 *
 * const cluster = createCluster(httpApi(() => loadKubeConfig()));
 * cluster.watch(Pod, { namespace: 'shop' }).changes$.subscribe(({ key, after }) => console.log(key, after?.status?.phase));
 * ```
 */
export function createCluster(api: Api, options: ClusterOptions = {}): Cluster {
  const { clock = systemClock, observe, watchSeconds, probeSeconds } = options;
  const probe = probeSeconds ? new StallProbe(probeSeconds, () => api.closeIdle?.()) : undefined;
  const id = randomUUID();
  const shared = shareByKey();
  const responses = new KeyedSubject<WriteResponse>();
  const openWatches = new Multimap<string, OpenWatch>();
  const labels = new Set<string>();
  const projectionIds = new WeakMap<object, string>();

  /** Watches that differ only in what they keep are numbered, so that one cannot hide another's stall. */
  function claimLabel(...parts: (string | undefined)[]): string {
    const plain = parts.filter(Boolean).join(' ');
    let label = plain;
    for (let number = 2; labels.has(label); number++) label = `${plain} #${number}`;
    labels.add(label);
    return label;
  }

  function confined<Q extends Query>(query: Q): Q {
    return { ...query, namespace: query.namespace ?? options.namespace };
  }

  function projectionId(project?: object): string {
    return project ? projectionIds.getOrInsertComputed(project, () => randomUUID()) : '';
  }

  function watch<T extends KubeObject, P extends KubeObject>(
    kind: Kind<T>,
    asked: WatchOptions<T, P> = {},
  ): Collection<P> {
    const wanted = confined(asked);
    const parts = perNamespace(kind, wanted);
    if (parts.length > 1)
      return unionOf(
        kind,
        parts.map((part) => watchOne(kind, part)),
      );
    return watchOne(kind, parts[0] ?? wanted);
  }

  function perNamespace<Q extends Query>(kind: Kind, query: Q): Q[] {
    return options.namespaces && kind.namespaced && query.namespace === undefined
      ? [...new Set(options.namespaces)].map((namespace) => ({ ...query, namespace }))
      : [query];
  }

  function unionOf<P extends KubeObject>({ kind }: Kind, sources: Collection<P>[]): Collection<P> {
    const unionId = sources.map((source) => source.id).join();
    const state$ = shared(unionId, () =>
      // A kind is absent from every namespace or from none.
      combineLatest([
        select(kind, of({ sources })).state$,
        ...sources.slice(0, 1).map(({ state$ }) => state$),
      ]).pipe(
        map(([state, first]) => ({ ...state, isAbsent: first?.isAbsent })),
        distinctUntilChanged<CollectionState<P>>(sameState),
      ),
    );
    return collectionOf(unionId, kind, state$);
  }

  function watchOne<T extends KubeObject, P extends KubeObject>(
    kind: Kind<T>,
    wanted: WatchOptions<T, P>,
  ): Collection<P> {
    const { namespace, name, selector, fieldSelector, metadataOnly, project, optional = false } = wanted;
    const watchId = JSON.stringify([
      id,
      topicOf(kind),
      requestFor(kind, wanted).query,
      namespace,
      !metadataOnly,
      optional,
      projectionId(project),
    ]);
    const state$ = shared(watchId, () => {
      const matches = labelMatcher(selector);
      const limits = [namespace, name, formatSelector(selector), fieldSelector];
      const label = claimLabel(options.name, resourceOf(kind), ...limits);
      const removal = options.name || selector || fieldSelector ? 'removed' : 'deleted';
      const projection = new Projection<KubeObject>(kind.kind, metadataOnly, project);
      const cache = new Cache(kind.kind, projection, ({ metadata }) => matches(metadata.labels));
      const open = { cache, name, fieldSelector, namespace: kind.namespaced ? namespace : undefined };
      const onWarning = (message: string): void =>
        observe?.({ type: 'watch-warning', watch: label, message });
      openWatches.add(topicOf(kind), open);
      const scope = [options.name, ...limits].filter(Boolean).join(' ');
      observe?.({ type: 'watch-opened', watch: label, kind: kind.kind, scope, keys: () => cache.keys() });
      return listAndWatch(api, { ...requestFor(kind, wanted), onWarning }, clock, watchSeconds, probe).pipe(
        map((event): WatcherEvent =>
          optional && event.type === 'FAILED' && hasCode(event.error, 404) ? { type: 'ABSENT' } : event,
        ),
        tap((event) => observe && report(observe, label, kind, event, removal)),
        map((event) => cache.onEvent(event) as CollectionState<P>),
        distinctUntilChanged(sameState),
        finalize(() => {
          openWatches.delete(topicOf(kind), open);
          labels.delete(label);
          observe?.({ type: 'watch-closed', watch: label });
        }),
      );
    });
    return collectionOf(watchId, kind.kind, state$);
  }

  function watchesOf(kind: Kind, { namespace, name }: ObjectName): OpenWatch[] {
    return [...openWatches.get(topicOf(kind))].filter(
      (open) => (open.name ?? name) === name && (open.namespace ?? namespace) === namespace,
    );
  }

  function send<T extends KubeObject>(
    request: ApiRequest,
    current?: KubeObject,
    applied?: AppliedBody,
  ): Observable<T> {
    const { verb, kind } = request;
    return api.request<T>(request).pipe(
      map((answer) => {
        // Most deletions are answered with a Status, not with the object.
        const received = answer.metadata?.name ? answer : verb === 'delete' ? current : undefined;
        if (!received) return answer;
        const object = withoutBookkeeping(received);
        if (isStoredObject(request, received)) {
          const gone = isGone(request, answer);
          if (responses.observed) responses.next(topicOf(kind, keyOf(object)), { object, gone });
          for (const { cache, fieldSelector } of watchesOf(kind, object.metadata)) {
            // Only the server can say that an object has left a field selector, so that waits for the watch.
            if (gone || !fieldSelector || matchesFields(object, fieldSelector))
              cache.onResponse({ object: received, gone }, applied);
          }
        }
        return object as T;
      }),
    );
  }

  return {
    id,
    api,
    clock,
    watch,
    send,
    cachesOf: (kind, name) => watchesOf(kind, name).map(({ cache }) => cache),
    responses$: (kind, key) => responses.on(topicOf(kind, key)),
    get: <T extends KubeObject>(kind: Kind<T>, { name, namespace }: ObjectName) =>
      send<T>({ verb: 'get', kind, name, namespace }).pipe(undefinedIfMissing()),
    list: <T extends KubeObject>(kind: Kind<T>, query: Query = {}) =>
      from(perNamespace(kind, confined(query))).pipe(
        concatMap((part) => listPages<T>(api, requestFor(kind, part))),
        mergeMap(({ items }) => items.map(withoutBookkeeping)),
        toArray(),
      ),
  };
}

function topicOf(kind: Kind, key = ''): string {
  return `${resourceOf(kind)} ${kind.version} ${key}`;
}

function requestFor(
  kind: Kind,
  { namespace, name, selector, fieldSelector: fields, metadataOnly }: Query,
): WatchRequest {
  const byName = name === undefined ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  const fieldSelector = [byName, fields].filter(Boolean).join() || undefined;
  return { kind, namespace, metadataOnly, query: { labelSelector: formatSelector(selector), fieldSelector } };
}

/** Not a Scale or other subresource, nor a part of the object, nor what a server-side dry run only pretends. */
function isStoredObject({ kind, subresource, metadataOnly, query }: ApiRequest, answer: KubeObject): boolean {
  return (
    !metadataOnly && !query?.dryRun && (!subresource || subresource === 'status' || answer.kind === kind.kind)
  );
}

/** Deleted outright, or by a write that took away its last finalizer. */
function isGone({ verb }: ApiRequest, { metadata }: KubeObject): boolean {
  if (!metadata.deletionTimestamp) return verb === 'delete';
  return verb !== 'get' && metadata.deletionGracePeriodSeconds === 0 && !metadata.finalizers?.length;
}

function report(
  observe: Observe,
  watch: string,
  { kind }: Kind,
  event: WatcherEvent,
  removal: 'removed' | 'deleted',
): void {
  if (event.type === 'FAILED') observe({ type: 'watch-failed', watch, error: event.error });
  else if ('object' in event && event.type !== 'BOOKMARK') {
    const { type, object } = event;
    const change = type === 'MODIFIED' ? 'changed' : type === 'ADDED' ? 'added' : removal;
    observe({
      type: 'changed',
      watch,
      kind,
      key: keyOf(object),
      version: object.metadata.resourceVersion,
      change,
    });
  } else if (event.type !== 'LISTING') observe({ type: 'watch-alive', watch });
}
