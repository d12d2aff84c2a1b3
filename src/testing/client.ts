import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { unlessNotFound } from '../streams/api/api-error.ts';
import type { Api, ApiRequest } from '../streams/api/api.ts';
import { asError } from '../streams/errors.ts';
import type { DeleteOptions, Unnamed } from '../streams/control/writer.ts';
import { Event } from '../streams/objects/builtin-kinds.ts';
import { apiVersionOf, type Kind, type Writable } from '../streams/objects/kind.ts';
import { isNewer, nameFromKey, type KubeObject, type ObjectName } from '../streams/objects/object.ts';
import { createCluster, type Cluster, type Query } from '../streams/watch/cluster.ts';

/** A JSON merge patch: null removes a field, and a list replaces the whole list. */
export type MergePatch<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T;

const WAIT_MS = 30_000;
const POLL_MS = 25;

/** A key's namespace and name. A namespaced object is by default in `default`. */
export function nameIn(kind: Kind, key: string): ObjectName {
  const { name, namespace = 'default' } = nameFromKey(key);
  return { name, namespace: kind.namespaced ? namespace : undefined };
}

/** Those of `events` that are about one object, oldest first. */
export function eventsAbout(events: readonly Event[], kind: Kind, key: string): Event[] {
  const { name, namespace } = nameIn(kind, key);
  return events
    .filter(
      ({ involvedObject: about }) =>
        about.kind === kind.kind && about.name === name && about.namespace === namespace,
    )
    .sort((a, b) => (isNewer(a, b) ? 1 : -1));
}

/** What kubectl would do in a test, as Promises. A key is `namespace/name`, or a name in `default`. */
export class TestClient {
  /** The warnings that the server has sent with its answers. */
  readonly warnings: string[] = [];
  readonly #cluster: Cluster;
  readonly #log: () => string;

  /** `log` gives the text to show when a wait fails. */
  constructor(api: Api, log: () => string = () => '') {
    this.#cluster = createCluster(api);
    this.#log = log;
  }

  /** A forced server-side apply by the manager `test`. With `generateName` it creates an object. */
  apply<T extends KubeObject, Input extends KubeObject>(
    kind: Kind<T, Input>,
    object: Writable<T, Input> | Unnamed<Writable<T, Input>>,
  ): Promise<T> {
    const { name, namespace = 'default' } = object.metadata;
    const body = { ...object, apiVersion: apiVersionOf(kind), kind: kind.kind };
    const query = { fieldManager: 'test', force: true };
    return this.#send(
      name
        ? { verb: 'patch', patchType: 'apply', kind, namespace, name, query, body }
        : { verb: 'create', kind, namespace, body },
    );
  }

  get<T extends KubeObject>(kind: Kind<T>, key: string): Promise<T | undefined> {
    return firstValueFrom(this.#cluster.get(kind, nameIn(kind, key)));
  }

  /** By default in all namespaces. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query): Promise<T[]> {
    return firstValueFrom(this.#cluster.list(kind, query));
  }

  patch<T extends KubeObject>(kind: Kind<T>, key: string, body: MergePatch<NoInfer<T>>): Promise<T> {
    return this.#send({ verb: 'patch', kind, ...nameIn(kind, key), query: { fieldManager: 'test' }, body });
  }

  /** Does what the object's own controller would, such as marking a Job complete. */
  patchStatus<T extends KubeObject & { status?: unknown }>(
    kind: Kind<T>,
    key: string,
    status: MergePatch<NoInfer<T>['status']>,
  ): Promise<T> {
    const request = { kind, ...nameIn(kind, key), subresource: 'status', query: { fieldManager: 'test' } };
    return this.#send({ ...request, verb: 'patch', body: { status } });
  }

  /** An object that is not there is no error. */
  async delete(
    kind: Kind,
    key: string,
    { propagationPolicy = 'Background' }: Pick<DeleteOptions, 'propagationPolicy'> = {},
  ): Promise<void> {
    await this.#send({ verb: 'delete', kind, ...nameIn(kind, key), body: { propagationPolicy } }).catch(
      unlessNotFound,
    );
  }

  /** The Events about an object, oldest first. */
  async events(kind: Kind, key: string): Promise<Event[]> {
    return eventsAbout(await this.list(Event), kind, key);
  }

  /** Repeats `check` until it neither throws nor returns false or undefined, and returns its result. */
  async eventually<R>(
    check: () => R | Promise<R>,
    timeoutMs: number = WAIT_MS,
  ): Promise<NonNullable<Exclude<R, false>>> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      let cause: unknown;
      try {
        const result = await check();
        if (result !== false && result != null) return result as NonNullable<Exclude<R, false>>;
      } catch (error) {
        cause = error;
      }
      if (performance.now() > deadline) {
        const why = cause === undefined ? `no result from ${String(check)}` : asError(cause).message;
        throw new Error(`after ${timeoutMs} ms: ${why}\n${this.#log()}`, { cause });
      }
      await sleep(POLL_MS);
    }
  }

  /** Waits until an object exists and passes a test, or has a condition such as `Ready` True for its generation. */
  waitFor<T extends KubeObject>(
    kind: Kind<T>,
    key: string,
    condition: string | ((object: T) => unknown) = () => true,
    timeoutMs?: number,
  ): Promise<T> {
    return this.eventually(async () => {
      const object = await this.get(kind, key);
      if (!object) throw new Error(`there is no ${kind.kind} ${key}`);
      if (typeof condition === 'string' ? isTrue(object, condition) : condition(object)) return object;
      const { status } = object as { status?: unknown };
      throw new Error(
        `${kind.kind} ${key} is not ${String(condition)}, and its status is ${JSON.stringify(status)}`,
      );
    }, timeoutMs);
  }

  #send<T extends KubeObject>(request: ApiRequest): Promise<T> {
    return firstValueFrom(
      this.#cluster.send<T>({ ...request, onWarning: (text) => this.warnings.push(text) }),
    );
  }
}

function isTrue(
  {
    metadata,
    status,
  }: KubeObject & {
    status?: { conditions?: { type: string; status: string; observedGeneration?: number }[] };
  },
  type: string,
): boolean {
  const found = status?.conditions?.find((condition) => condition.type === type);
  return (
    found?.status === 'True' && (found.observedGeneration ?? metadata.generation) === metadata.generation
  );
}
