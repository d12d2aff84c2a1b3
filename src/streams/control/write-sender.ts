import type { WriteRecord } from '../activity.ts';
import { ApiError, hasCode } from '../api/api-error.ts';
import type { ApiRequest } from '../api/api.ts';
import { undefinedIfMissing } from '../api/requests.ts';
import { asError } from '../errors.ts';
import { Event } from '../objects/builtin-kinds.ts';
import type { Kind } from '../objects/kind.ts';
import { keyOf, type KubeObject } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import type { AppliedBody } from '../watch/last-applied.ts';
import { firstUnlessAborted } from './abortable.ts';
import { fightMessage, selfLoopMessage } from './loop-messages.ts';
import type { RunLoops } from './write-loops.ts';

/** What a run's writes are checked against and reported to. */
export interface WriteGuard {
  readonly signal: AbortSignal;
  readonly isLeading: () => boolean;
  readonly isDryRun: boolean;
  readonly loops: RunLoops | undefined;
  readonly record: (write: WriteRecord) => void;
  /** Logs a message once. */
  readonly warn: (message: string) => void;
  readonly reportLoop: (cluster: Cluster, kind: Kind, object: KubeObject, message: string) => Promise<void>;
}

export interface Write<T> {
  readonly verb: WriteRecord['verb'];
  /** Names the object, and is what a dry run returns. */
  readonly object: T;
  readonly request: ApiRequest;
  /** The request's body without its preconditions, which differ each time. Default: the body. */
  readonly content?: unknown;
  readonly applied?: AppliedBody;
  /** Each makes a new object, so sending the same again restores nothing. */
  readonly isRepeatable?: boolean;
}

export function targetOf(kind: Kind, object: KubeObject): string {
  return `${kind.kind} ${keyOf(object)}`;
}

type Intent = Pick<WriteRecord, 'verb' | 'target' | 'object'>;

/** Throws if the run may not write now. Returns false in a dry run. */
export function admit(guard: WriteGuard, write: Intent, needsLease = true): boolean {
  guard.signal.throwIfAborted();
  if (needsLease && !guard.isLeading()) throw new Error('this replica does not hold the Lease');
  if (guard.isDryRun) guard.record({ ...write, result: 'dry-run' });
  return !guard.isDryRun;
}

/** Records a write that ended in an error. */
export function recordFailure(guard: WriteGuard, write: Intent, thrown: unknown): void {
  if (write.verb === 'delete' && hasCode(thrown, 404)) return guard.record({ ...write, result: 'skipped' });
  const isRefused = thrown instanceof ApiError && thrown.code >= 400 && thrown.code < 500;
  guard.record({ ...write, result: isRefused ? 'refused' : 'failed', error: asError(thrown).message });
}

/** Sends one write if the guard admits it, and reports the server's warnings and a loop that it is part of. */
export async function sendWrite<T extends KubeObject>(
  cluster: Cluster,
  guard: WriteGuard,
  write: Write<T>,
): Promise<T> {
  const { verb, object, request, content = request.body, applied } = write;
  const { kind, subresource } = request;
  const { name, namespace } = object.metadata;
  const key = keyOf(object);
  const target = targetOf(kind, object) + (subresource ? ` ${subresource}` : '');

  const check =
    kind === Event || guard.isDryRun
      ? undefined
      : guard.loops?.check(target, write.isRepeatable ? undefined : content);
  // Once ours has landed, managedFields no longer shows the other manager. Null: it cannot be read.
  const before = check?.suspectsFight ? await readRaw(cluster, guard, kind, object).catch(() => null) : null;
  const intent = { verb, target, object: { kind: kind.kind, key } };
  if (!admit(guard, intent)) return object;

  const knownVersions =
    applied &&
    cluster.cachesOf(kind, object.metadata).map((cache) => cache.get(key)?.metadata.resourceVersion);
  const onWarning = (message: string): void => guard.warn(`the API server warns of ${target}: ${message}`);
  const answer$ = cluster.send<T>({ name, namespace, onWarning, ...request }, object, applied);
  let answer: T;
  try {
    answer = await firstUnlessAborted(answer$, guard.signal);
  } catch (error) {
    recordFailure(guard, intent, error);
    throw error;
  }
  guard.record({ ...intent, result: 'sent' });

  const version = verb === 'delete' ? undefined : answer.metadata?.resourceVersion;
  if (
    !check ||
    (version && (version === object.metadata.resourceVersion || knownVersions?.includes(version)))
  )
    return answer;
  const fight = !check.suspectsFight
    ? undefined
    : before === null
      ? fightMessage(
          target,
          { metadata: object.metadata },
          { ...(content as object), metadata: object.metadata },
        )
      : fightMessage(target, before, verb === 'delete' ? undefined : answer);
  const loop = check.done(version, fight !== undefined) ? selfLoopMessage(target, content) : fight;
  if (loop) await guard.reportLoop(cluster, kind, version && !subresource ? answer : object, loop);
  return answer;
}

/** The object as the server has it now, with its `managedFields`. The caches do not take it in. */
export function readRaw(
  { api }: Cluster,
  { signal }: WriteGuard,
  kind: Kind,
  { metadata: { name, namespace } }: KubeObject,
): Promise<KubeObject | undefined> {
  return firstUnlessAborted(
    api.request<KubeObject>({ verb: 'get', kind, name, namespace }).pipe(undefinedIfMissing()),
    signal,
  );
}
