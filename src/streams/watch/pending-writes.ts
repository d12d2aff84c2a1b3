import { isLaterVersion, type KubeObject } from '../objects/object.ts';

/** What the answer to one of our own requests said of an object. */
export interface WriteResponse {
  readonly object: KubeObject;
  /** The request deleted it. */
  readonly gone: boolean;
}

interface Entry<T> {
  readonly uid: string | undefined;
  readonly version: string | undefined;
  readonly gone: boolean;
  /** What the cache holds for it: nothing if it is gone or not selected. */
  readonly cached: T | undefined;
  readonly watchNumber: number;
}

/**
 * The writes whose answers a cache has taken in, and whose events its watch has yet to deliver. Older events for
 * those objects are ignored, which is what lets a run read its own writes.
 */
export class PendingWrites<T extends KubeObject> {
  readonly #entries = new Map<string, Entry<T>>();
  #watchNumber = 0;

  /** Returns false if a later answer is already held. */
  add(key: string, { object, gone }: WriteResponse, cached: T | undefined): boolean {
    const { uid, resourceVersion: version } = object.metadata;
    const held = this.#entries.get(key);
    const isLatest =
      !held || (held.uid === uid && (held.gone || gone) ? !held.gone : isLaterVersion(version, held.version));
    if (isLatest) this.#entries.set(key, { uid, version, gone, cached, watchNumber: this.#watchNumber });
    return isLatest;
  }

  /** Whether a watch event is no later than a pending write. One that catches up with the write ends its entry. */
  covers(key: string, { metadata }: KubeObject, removed: boolean): boolean {
    const entry = this.#entries.get(key);
    if (!entry) return false;
    // The version of a deletion is not always known, but nothing comes after it under the same uid.
    if (entry.gone && entry.uid === metadata.uid) {
      if (removed) this.#entries.delete(key);
      return true;
    }
    if (!isLaterVersion(entry.version, metadata.resourceVersion)) this.#entries.delete(key);
    return !isLaterVersion(metadata.resourceVersion, entry.version);
  }

  /** Corrects a finished list by the writes that were answered while it ran. */
  overlay(listed: Map<string, T>, listVersion: string): void {
    for (const [key, { uid, version, gone, cached }] of this.#entries) {
      const isAhead = isLaterVersion(version, listVersion) || (gone && listed.get(key)?.metadata.uid === uid);
      if (!isAhead) this.#entries.delete(key);
      else if (cached) listed.set(key, cached);
      else listed.delete(key);
    }
  }

  /** A list that starts now reflects every write so far, or else etcd was restored and those writes are undone. */
  listStarted(): void {
    this.#entries.clear();
  }

  watchOpened(): void {
    this.#watchNumber++;
  }

  /**
   * A watch that ended normally has delivered every event for earlier writes, so their entries can go. This ends
   * the entries of objects that the watch does not select, for which no event comes.
   */
  watchClosed(): void {
    for (const [key, { watchNumber }] of this.#entries)
      if (watchNumber < this.#watchNumber) this.#entries.delete(key);
  }
}
