import type { Observable } from 'rxjs';
import type { Kind } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'patch' | 'delete';

/** One request about a kind or an object. */
export interface ApiRequest {
  readonly verb: Verb;
  readonly kind: Kind;
  readonly namespace?: string;
  readonly name?: string;
  readonly subresource?: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  /** Default `merge`. */
  readonly patchType?: 'merge' | 'json' | 'strategic' | 'apply';
  readonly metadataOnly?: boolean;
  /** A list may be answered twice: first with its `metadata` alone, if that arrives ahead of the items. */
  readonly earlyMetadata?: boolean;
  /** How long the whole answer may take, or for a watch its start. */
  readonly timeoutMs?: number;
  /** Gets each warning that comes with the answer, such as that a field is unknown or an API deprecated. */
  readonly onWarning?: (message: string) => void;
}

export interface ListPage<T = KubeObject> {
  readonly items: T[];
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

/** `OPENED` is ours, and says that the server accepted the watch. */
export type WatchEvent =
  | { readonly type: 'OPENED' }
  | { readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; readonly object: KubeObject };

/** The port to an API server. Each subscription is one request, and unsubscribing aborts it. */
export interface Api {
  /** Emits the parsed answer, or fails with an `ApiError`. */
  request<T>(request: ApiRequest): Observable<T>;
  /** Completes when the server ends the watch. An error inside the stream fails it with an `ApiError`. */
  watch(request: ApiRequest): Observable<WatchEvent>;
  /** Gets a path that belongs to no kind, such as a discovery document. */
  read<T>(path: string): Observable<T>;
  /** Closes the pooled connections that are not in use, when they may have stalled. */
  closeIdle?(): void;
  /** Closes pooled connections. */
  close(): void;
}
