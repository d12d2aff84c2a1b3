import { discoverKind, discoverKinds, type KindQuery, type ServedKind } from '../api/discovery.ts';
import type { Kind } from '../objects/kind.ts';
import type { KubeObject, ObjectName } from '../objects/object.ts';
import type { Cluster, Query } from '../watch/cluster.ts';
import { firstUnlessAborted } from './abortable.ts';

/** Asks the server itself, past the caches: for a decision that cannot be taken back. These reads wake nothing. */
export class LiveReader {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  /** Reads that end with the same run, of another cluster. */
  from(cluster: Cluster): LiveReader {
    return new LiveReader(cluster, this.#signal);
  }

  get<T extends KubeObject>(kind: Kind<T>, name: ObjectName): Promise<T | undefined> {
    return firstUnlessAborted(this.#cluster.get(kind, name), this.#signal);
  }

  list<T extends KubeObject>(kind: Kind<T>, query?: Query): Promise<T[]> {
    return firstUnlessAborted(this.#cluster.list(kind, query), this.#signal);
  }

  kind(query: KindQuery): Promise<ServedKind | undefined> {
    return firstUnlessAborted(discoverKind(this.#cluster.api, query), this.#signal);
  }

  kinds(wanted?: (group: string) => boolean): Promise<ServedKind[]> {
    return firstUnlessAborted(discoverKinds(this.#cluster.api, wanted), this.#signal);
  }
}
