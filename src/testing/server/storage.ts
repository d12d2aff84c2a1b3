import { defer, Observable, Subject, timer } from 'rxjs';
import { ApiError } from '../../streams/api/api-error.ts';
import type { ApiRequest, ListPage, WatchEvent } from '../../streams/api/api.ts';
import { matchesFields } from '../../streams/objects/field-selector.ts';
import { resourceOf, type Kind } from '../../streams/objects/kind.ts';
import { parseJson, stringifyJson } from '../../streams/objects/large-integers.ts';
import { keyFor, keyOf, type KubeObject, type ObjectName } from '../../streams/objects/object.ts';
import { labelMatcher, parseSelector } from '../../streams/objects/selector.ts';

interface Revision {
  readonly resource: string;
  readonly version: number;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

/** A value as it would arrive over the wire. */
export function copyOf<T>(value: T): T {
  return parseJson(stringifyJson(value)) as T;
}

/** Objects, their history and the watches on it: what etcd is to an API server. */
export class Storage {
  openWatches = 0;

  readonly #tables = new Map<string, Map<string, KubeObject>>();
  readonly #commits = new Subject<void>();
  /** With a resource, only its watches end. */
  readonly #disconnects = new Subject<string | undefined>();
  #history: Revision[] = [];
  #version = 1;
  #compactedAt = 0;

  /** The resourceVersion of the next commit. */
  get nextVersion(): string {
    return String(this.#version + 1);
  }

  get(kind: Kind, name: ObjectName): KubeObject | undefined {
    return this.#table(kind).get(keyFor(name));
  }

  objects(kind: Kind): KubeObject[] {
    return [...this.#table(kind).values()];
  }

  list(request: ApiRequest): ListPage {
    return {
      items: this.objects(request.kind).filter(selectorOf(request)),
      metadata: { resourceVersion: String(this.#version) },
    };
  }

  commit(kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (after) this.#table(kind).set(keyOf(after), after);
    else if (before) this.#table(kind).delete(keyOf(before));
    this.#history.push({ resource: resourceOf(kind), version: ++this.#version, before, after });
    this.#commits.next();
  }

  disconnect(kind?: Kind): void {
    this.#disconnects.next(kind && resourceOf(kind));
  }

  compact(): void {
    this.#history = [];
    this.#compactedAt = this.#version;
  }

  watch(request: ApiRequest): Observable<WatchEvent> {
    const resource = resourceOf(request.kind);
    const selects = selectorOf(request);
    const eventOf = ({ version, before, after }: Revision): WatchEvent | undefined => {
      if (after && selects(after))
        return { type: before && selects(before) ? 'MODIFIED' : 'ADDED', object: after };
      if (!before || !selects(before)) return undefined;
      const metadata = { ...before.metadata, resourceVersion: String(version) };
      return { type: 'DELETED', object: { ...before, metadata } };
    };
    return defer(() => {
      let seen = Number(request.query?.resourceVersion);
      if (seen < this.#compactedAt) throw new ApiError(410, 'too old resource version');
      this.openWatches++;
      // Reads the history on each commit, so a write made while delivering is neither lost nor out of order.
      const next = (): Revision | undefined =>
        this.#history[Math.max(0, seen + 1 - (this.#history[0]?.version ?? 0))];
      return new Observable<WatchEvent>((subscriber) => {
        const deliver = (): void => {
          for (let revision = next(); revision; revision = next()) {
            seen = revision.version;
            const event = revision.resource === resource && eventOf(revision);
            if (event) subscriber.next(event);
          }
        };
        subscriber.add(() => this.openWatches--);
        subscriber.add(
          this.#disconnects.subscribe((only) => {
            if (!only) subscriber.error(new ApiError(0, 'connection reset'));
            else if (only === resource) subscriber.complete();
          }),
        );
        subscriber.next({ type: 'OPENED' });
        subscriber.add(this.#commits.subscribe(deliver));
        subscriber.add(
          timer(Number(request.query?.timeoutSeconds) * 1000).subscribe(() => subscriber.complete()),
        );
        deliver();
      });
    });
  }

  #table(kind: Kind): Map<string, KubeObject> {
    return this.#tables.getOrInsertComputed(resourceOf(kind), () => new Map());
  }
}

function selectorOf({ kind, namespace, query }: ApiRequest): (object: KubeObject) => boolean {
  const matches = labelMatcher(parseSelector(String(query?.labelSelector ?? '')));
  return (object) =>
    matches(object.metadata.labels) &&
    (!kind.namespaced || namespace === undefined || namespace === object.metadata.namespace) &&
    (!query?.fieldSelector || matchesFields(object, String(query.fieldSelector)));
}
