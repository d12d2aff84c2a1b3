import { hasCode } from '../api/api-error.ts';
import type { CollectionState } from '../collection/collection.ts';
import { objectStore } from '../collection/object-store.ts';
import type { Store } from '../collection/store.ts';
import { isLaterVersion, keyOf, type KubeObject } from '../objects/object.ts';
import { LastApplied, type AppliedBody } from './last-applied.ts';
import type { WatcherEvent } from './list-and-watch.ts';
import { PendingWrites, type WriteResponse } from './pending-writes.ts';
import type { Projection } from './projection.ts';

/** What a writer asks of the open watches on a kind. */
export interface CacheReader {
  get(key: string): KubeObject | undefined;
  /** Whether its objects may lack some of what the server has at this path. */
  hides(path: readonly string[]): boolean;
  /** The object, if applying this body again is known to change nothing. */
  resultOfApply(key: string, body: AppliedBody): KubeObject | undefined;
}

/** Folds a watch, and the answers to our own writes, into a store. */
export class Cache<T extends KubeObject> implements CacheReader {
  readonly #store: Store<T>;
  readonly #projection: Projection<T>;
  readonly #selects: (object: KubeObject) => boolean;
  readonly #pending = new PendingWrites<T>();
  readonly #applied = new LastApplied();
  #listed = new Map<string, T>();
  /** How far the watch has come. Absent during a list, as versions from before it may have been undone. */
  #version: string | undefined;
  #isConnected = false;
  #state: CollectionState<T> = {};

  /** `selects` is the watch's label selector, for objects that did not come through the watch. */
  constructor(kind: string, projection: Projection<T>, selects: (object: KubeObject) => boolean) {
    this.#store = objectStore(kind);
    this.#projection = projection;
    this.#selects = selects;
  }

  get(key: string): T | undefined {
    return this.#store.get(key);
  }

  keys(): string[] {
    return Array.from(this.#store.entries(), ([key]) => key);
  }

  hides(path: readonly string[]): boolean {
    return this.#projection.hides(path);
  }

  resultOfApply(key: string, body: AppliedBody): KubeObject | undefined {
    return this.#isConnected ? this.#applied.resultOf(key, body) : undefined;
  }

  onEvent(event: WatcherEvent): CollectionState<T> {
    switch (event.type) {
      case 'LISTING':
        [this.#listed, this.#version, this.#isConnected] = [new Map<string, T>(), undefined, false];
        this.#pending.listStarted();
        break;
      case 'PAGE':
        for (const item of event.items) this.#listed.set(keyOf(item), this.#projection.of(item));
        break;
      case 'LISTED':
        [this.#version, this.#isConnected] = [event.version, true];
        this.#applied.clear();
        this.#pending.overlay(this.#listed, event.version);
        // A list does not show how a change came about, so it counts as backlog.
        this.#store.replace(this.#listed, true);
        this.#listed = new Map();
        return (this.#state = { view: this.#store });
      case 'ABSENT':
        this.#isConnected = false;
        this.#store.replace(new Map());
        return (this.#state = { view: this.#store, isAbsent: true });
      case 'OPENED':
        this.#isConnected = true;
        this.#pending.watchOpened();
        return (this.#state = { view: this.#store });
      case 'CLOSED':
        this.#pending.watchClosed();
        break;
      case 'FAILED':
        this.#isConnected = false;
        if (!hasCode(event.error, 410)) this.#state = { view: this.#state.view, problem: event.error };
        break;
      case 'BOOKMARK':
        this.#version = event.object.metadata.resourceVersion;
        break;
      case 'ADDED':
      case 'MODIFIED':
      case 'DELETED':
        this.#onChange(event.object, event.type === 'DELETED');
    }
    return this.#state;
  }

  /** `response` holds the object with its `managedFields`. `applied` is given if the write was an apply. */
  onResponse(response: WriteResponse, applied?: AppliedBody): void {
    const { object, gone } = response;
    const { uid, resourceVersion } = object.metadata;
    const key = keyOf(object);
    const watchKnows =
      !isLaterVersion(resourceVersion, this.#version) && !(gone && this.get(key)?.metadata.uid === uid);
    // A deletion is kept even so, because a list in flight may yet bring the object back.
    if (!watchKnows || gone) {
      const cached = gone || !this.#selects(object) ? undefined : this.#projection.of(object);
      if (this.#pending.add(key, response, cached) && !watchKnows) {
        this.#applied.observe(key, cached && object);
        this.#store.edit([[key, cached]]);
      }
    }
    // If the watch has already delivered a later version, what was edited since the apply is not known.
    if (applied && this.get(key)?.metadata.resourceVersion === resourceVersion)
      this.#applied.remember(key, object, applied);
  }

  #onChange(object: KubeObject, removed: boolean): void {
    const key = keyOf(object);
    this.#version = object.metadata.resourceVersion;
    if (this.#pending.covers(key, object, removed)) return;
    this.#applied.observe(key, !removed && this.#projection.receivesWholeObjects ? object : undefined);
    this.#store.edit([[key, removed ? undefined : this.#projection.of(object)]]);
  }
}
