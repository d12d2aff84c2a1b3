import { ApiError } from '../../streams/api/api-error.ts';
import type { ApiRequest } from '../../streams/api/api.ts';
import type { DeleteOptions, Unnamed } from '../../streams/control/writer.ts';
import { configKindOf, type Config, type Program } from '../../streams/host/program.ts';
import { Event, type CustomResourceDefinition } from '../../streams/objects/builtin-kinds.ts';
import { resourceOf, type Kind, type Writable } from '../../streams/objects/kind.ts';
import { keyFor, keyOf, withoutBookkeeping, type KubeObject } from '../../streams/objects/object.ts';
import { formatSelector } from '../../streams/objects/selector.ts';
import type { Query } from '../../streams/watch/cluster.ts';
import { eventsAbout, nameIn, TestClient, type MergePatch } from '../client.ts';
import { millisecondsIn } from './matchers.ts';
import { SimulatedProcess } from './process.ts';
import { Recorder, type LogLine, type RecordedRun, type RecordedWrite } from './recorder.ts';
import { Steps } from './steps.ts';
import { VirtualTime } from './virtual-time.ts';

/** The options of `simulate`. */
export interface SimulationOptions {
  /** When it begins. Default `2030-01-01T00:00:00Z`. */
  readonly now?: string | number | Date;
  /** The first `spec` of the program's config resource. Default: every section, as `{}`. */
  readonly config?: Config['spec'];
  /** As typed, by camel-cased name. */
  readonly flags?: Readonly<Record<string, string>>;
  /** Where the program runs. Default `NAME-system`, or if `namespaced`, `default`. */
  readonly namespace?: string;
  /** It handles only that namespace, with a Role alone. */
  readonly namespaced?: boolean;
  /** The kinds whose CRDs are missing at first. */
  readonly without?: readonly Kind[];
}

/** Which of the program's requests `world.fail` fails, and how. */
export interface Fault extends Partial<Pick<ApiRequest, 'verb' | 'kind' | 'name' | 'subresource'>> {
  /** Default 500. */
  readonly code?: number;
  /** Default 1. */
  readonly times?: number;
}

/** Longer than a shutdown or a webhook may take. */
const LONGEST_STEP_MS = 60_000;
const LOAD_POLLS = 500;

/**
 * Runs a whole program against an API server in memory, in virtual time. It replaces the global timers and `Date`
 * until it is stopped. A write loop, a denied request or an unexpected error fails the step that led to it.
 *
 * @example
 * ```ts
 * import { ConfigMap, type Program } from 'kube-weir';
 * import { diagramOf, simulate } from 'kube-weir/testing';
 *
 * declare const program: Program;
 * await using world = simulate(program, { now: '2027-01-01T00:00:00Z' });
 * await world.put(ConfigMap, { metadata: { name: 'menu' } });
 * await world.advance('3m');
 * console.log(diagramOf(world.runs('menu')));
 * ```
 */
export function simulate(program: Program, options: SimulationOptions = {}): World {
  return new World(program, options);
}

/**
 * A simulation. Each method that returns a Promise is a step: it acts, and lets the program do all that takes no
 * time. Steps run in the order of their calls. A key is `namespace/name`, or a name in `default`.
 */
export class World implements AsyncDisposable {
  readonly #program: Program;
  readonly #onlyNamespace: string | undefined;
  readonly #configKind: Kind<Config> | undefined;
  readonly #time: VirtualTime;
  readonly #recorder: Recorder;
  readonly #process: SimulatedProcess;
  readonly #client: TestClient;
  readonly #steps = new Steps();
  readonly #faults = new Set<Fault & { times: number }>();
  #loadPolls = 0;
  #isStopped = false;

  /** @internal */
  constructor(program: Program, options: SimulationOptions) {
    const { now = '2030-01-01T00:00:00Z', flags = {}, namespaced = false } = options;
    const { namespace = namespaced ? 'default' : `${program.name}-system` } = options;
    if (Number.isNaN(new Date(now).getTime())) throw new TypeError(`now: "${String(now)}" is not a time`);
    this.#program = program;
    this.#onlyNamespace = namespaced ? namespace : undefined;
    this.#configKind = program.config && configKindOf(program, namespaced);
    this.#recorder = new Recorder(
      () => this.#time.elapsed,
      () => void this.#process.stop(),
    );
    this.#time = new VirtualTime(new Date(now).getTime());
    try {
      const intercept = (request: ApiRequest): void => this.#inject(request);
      const onlyNamespace = this.#onlyNamespace;
      this.#process = new SimulatedProcess(
        program,
        { namespace, onlyNamespace, flags, intercept },
        this.#recorder,
      );
    } catch (error) {
      this.#time.restore();
      throw error;
    }
    this.#client = new TestClient(this.#process.server.connect({ username: 'admin', agent: 'test' }));
    for (const kind of options.without ?? []) this.#process.server.uninstall(kind);
    void this.#step(async () => {
      if (program.config || options.config) await this.#configure(options.config);
      this.#process.start();
    });
  }

  /** The program's log, at the level that its config sets. */
  get logs(): readonly LogLine[] {
    return this.#recorder.logs;
  }

  /** The warnings that the server has sent with its answers to the test's writes. */
  get warnings(): readonly string[] {
    return this.#client.warnings;
  }

  /** Applies an object as `kubectl apply --server-side --force-conflicts` would, then its status if it has one. Its namespace is made if missing. */
  put<T extends KubeObject, Input extends KubeObject>(
    kind: Kind<T, Input>,
    object: Writable<T, Input> | Unnamed<Writable<T, Input>>,
  ): Promise<T> {
    const copy = structuredClone(object);
    return this.#step(async () => {
      const { server } = this.#process;
      if (kind.namespaced) server.addNamespace(copy.metadata.namespace ?? 'default');
      const stored = await this.#client.apply(kind, copy);
      const { status } = copy as { status?: never };
      return status && server.catalog.served(kind).hasStatus
        ? this.#client.patchStatus(kind, keyOf(stored), status)
        : stored;
    });
  }

  patch<T extends KubeObject>(kind: Kind<T>, key: string, patch: MergePatch<NoInfer<T>>): Promise<T> {
    return this.#step(() => this.#client.patch(kind, key, patch));
  }

  /** Does what the object's own controller would, such as marking a Job complete. */
  patchStatus<T extends KubeObject & { status?: unknown }>(
    kind: Kind<T>,
    key: string,
    status: MergePatch<NoInfer<T>['status']>,
  ): Promise<T> {
    return this.#step(() => this.#client.patchStatus(kind, key, status));
  }

  /** Deletes an object, or marks it if it has finalizers. */
  remove(kind: Kind, key: string, options?: Pick<DeleteOptions, 'propagationPolicy'>): Promise<void> {
    return this.#step(() => this.#client.delete(kind, key, options));
  }

  /** Replaces the `spec` of the config resource. A section that it leaves out is off. */
  configure(spec?: Config['spec']): Promise<void> {
    return this.#step(() => this.#configure(spec));
  }

  /** Serves a kind again, or with `crd` under that schema. Watches find it within 10 s. */
  install(kind: Kind, crd?: CustomResourceDefinition): Promise<void> {
    return this.#step(() => this.#process.server.catalog.install(kind, crd));
  }

  /** Removes a kind's CRD and its objects. Watches notice within a second. */
  uninstall(kind: Kind): Promise<void> {
    return this.#step(() => this.#process.server.uninstall(kind));
  }

  /** Breaks the program's watches. */
  disconnect(): Promise<void> {
    return this.#step(() => this.#process.server.disconnect());
  }

  /** Ends the process as SIGTERM would. Time passes if a run is in progress. */
  shutDown(): Promise<void> {
    return this.#step(() => this.#process.stop());
  }

  /** Starts a new process, after ending the one that runs. */
  restart(): Promise<void> {
    return this.#step(async () => {
      await this.#process.stop();
      this.#process.start();
    });
  }

  /** Lets time pass: milliseconds, or such as `90s`, `1h30m` or `2d`. What is due at its very end happens too. */
  advance(duration: string | number): Promise<void> {
    const ms = typeof duration === 'string' ? millisecondsIn(duration) : duration;
    if (!(ms >= 0 && ms < Infinity)) throw new RangeError(`cannot advance by ${ms} ms`);
    return this.#step(() => undefined, ms);
  }

  /** Lets the program do all that takes no time. */
  settle(): Promise<void> {
    return this.advance(0);
  }

  /** A copy of an object as it is now. */
  get<T extends KubeObject>(kind: Kind<T>, key: string): T | undefined {
    return this.list(kind, nameIn(kind, key))[0];
  }

  /** By key, and by default in all namespaces. */
  list<T extends KubeObject>(kind: Kind<T>, query: Omit<Query, 'metadataOnly'> = {}): T[] {
    const { namespace, name, selector, fieldSelector: fields } = query;
    const fieldSelector = [name !== undefined && `metadata.name=${name}`, fields].filter(Boolean).join();
    return this.#process.server
      .list({
        verb: 'list',
        kind,
        namespace,
        query: { labelSelector: formatSelector(selector), fieldSelector },
      })
      .map(withoutBookkeeping) as T[];
  }

  /** The Events about an object, oldest first. */
  events(kind: Kind, key: string): Event[] {
    return eventsAbout(this.list(Event), kind, key);
  }

  /** The runs that have ended, of one key or all, in one reconciler or all. */
  runs(key?: string, section?: string): RecordedRun[] {
    return this.#recorder.runs
      .filter((run) => key === undefined || run.key === key || run.key === `default/${key}`)
      .filter(({ queue }) => section === undefined || `${queue}/`.startsWith(`${section}/`))
      .sort((a, b) => a.at - b.at);
  }

  /** The program's writes that changed something. Without a kind: effects and all kinds, but for Events and the config. */
  writes<T extends KubeObject>(kind?: Kind<T>, key?: string): RecordedWrite<T>[] {
    const resources = (kind ? [kind] : [Event, this.#configKind ?? Event]).map(resourceOf);
    return this.#recorder.writes.filter(
      (write) =>
        resources.includes(write.kind ? resourceOf(write.kind) : '') === !!kind &&
        (!kind || key === undefined || write.key === keyFor(nameIn(kind, key))),
    ) as RecordedWrite<T>[];
  }

  /** The program's own metrics, as `/metrics` shows them. */
  metrics(): Promise<string> {
    return this.#step(() => this.#process.registry.metrics());
  }

  /** Fails the program's next requests that match. That does not fail the test. Returns a function that ends it. */
  fail(fault: Fault = {}): () => void {
    const active = { times: 1, ...fault };
    this.#faults.add(active);
    return () => void this.#faults.delete(active);
  }

  /** From now on, failures whose message has this text or matches this pattern do not fail the test. */
  tolerate(pattern: string | RegExp): void {
    this.#recorder.tolerated.push(pattern);
  }

  /** Ends the program and restores the timers. It throws any failure that no step has. */
  stop(): Promise<void> {
    return this.#steps.add(
      () => Promise.resolve(),
      async () => {
        if (this.#isStopped) return;
        this.#isStopped = true;
        await this.#finish(this.#process.stop()).finally(() => this.#time.restore());
        this.#recorder.throwFailures();
      },
    );
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #step<T>(act: () => T | Promise<T>, ms = 0): Promise<T> {
    return this.#steps.add(async () => {
      if (this.#isStopped) throw new Error('the simulation has stopped');
      this.#recorder.resetRunCounts();
      const hasFailed = (): boolean => this.#recorder.hasFailed;
      try {
        const result = await this.#finish(Promise.try(act));
        await this.#time.advance(0, hasFailed);
        await this.#waitForImports();
        if (ms > 0) await this.#time.advance(ms, hasFailed);
        return result;
      } finally {
        this.#recorder.throwFailures();
      }
    });
  }

  /** Lets as much time pass as a Promise needs, which is none unless it waits for a timer. */
  async #finish<T>(promise: Promise<T>): Promise<T> {
    let isSettled = false;
    void Promise.allSettled([promise]).then(() => (isSettled = true));
    await this.#time.advance(LONGEST_STEP_MS, () => isSettled);
    if (!isSettled) throw new Error('a step of the simulation did not end within a minute');
    return promise;
  }

  /** An import takes real time. A section that stays Starting for another reason is waited for only once. */
  async #waitForImports(): Promise<void> {
    const hasFailed = (): boolean => this.#recorder.hasFailed;
    while (
      this.#process.isStarting &&
      !hasFailed() &&
      this.#faults.size === 0 &&
      this.#loadPolls++ < LOAD_POLLS
    ) {
      await this.#time.sleep(10);
      await this.#time.advance(0, hasFailed);
    }
    if (!this.#process.isStarting) this.#loadPolls = 0;
  }

  async #configure(spec?: Config['spec']): Promise<void> {
    await this.#client.apply(this.#configKind ?? configKindOf(this.#program), {
      metadata: { name: 'default', namespace: this.#onlyNamespace },
      spec: spec ?? Object.fromEntries(this.#program.reconcilers.map(({ section }) => [section, {}])),
    });
  }

  #inject(request: ApiRequest): void {
    const fault = this.#faults
      .values()
      .find(
        (each) =>
          each.times > 0 &&
          resourceOf(each.kind ?? request.kind) === resourceOf(request.kind) &&
          (['verb', 'name', 'subresource'] as const).every(
            (field) => (each[field] ?? request[field]) === request[field],
          ),
      );
    if (!fault) return;
    if (--fault.times === 0) this.#faults.delete(fault);
    const error = new ApiError(
      fault.code ?? 500,
      `the test made this ${request.verb} of ${resourceOf(request.kind)} fail`,
    );
    this.#recorder.injected.add(error);
    throw error;
  }
}
