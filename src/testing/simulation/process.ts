import { Registry } from 'prom-client';
import type { Activity } from '../../streams/activity.ts';
import { hasCode } from '../../streams/api/api-error.ts';
import type { Api, ApiRequest } from '../../streams/api/api.ts';
import { onCallbackError } from '../../streams/callback-error.ts';
import type { Clock } from '../../streams/clock.ts';
import { Failures } from '../../streams/host/failures.ts';
import { startHost, type Host } from '../../streams/host/host.ts';
import { logActivity } from '../../streams/host/logs.ts';
import { ownMetrics } from '../../streams/host/own-metrics.ts';
import { crdFamilies, rulesOf, webhooksOf, type Program } from '../../streams/host/program.ts';
import { createCluster, type Cluster } from '../../streams/watch/cluster.ts';
import { SimulatedServer } from '../server/server.ts';
import type { Recorder } from './recorder.ts';

export interface ProcessOptions {
  readonly namespace: string;
  readonly onlyNamespace: string | undefined;
  readonly flags: object;
  readonly intercept: (request: ApiRequest) => void;
}

/** About as long as a timer can be, so that no test spends its time on renewing watches. */
const WATCH_SECONDS = 1_999_993;

const clock: Clock = { now: () => Date.now(), elapsed: () => Date.now(), random: () => 0 };

/** A program's one replica, which always leads, and the server that it runs against under its declared RBAC. */
export class SimulatedProcess {
  readonly server: SimulatedServer;
  registry = new Registry();
  readonly #program: Program;
  readonly #options: ProcessOptions;
  readonly #recorder: Recorder;
  readonly #api: Api;
  #running: { readonly host: Host; readonly listener: Disposable } | undefined;
  #stopped: Promise<void> = Promise.resolve();

  constructor(program: Program, options: ProcessOptions, recorder: Recorder) {
    const { name, reconcilers } = program;
    const { namespace, onlyNamespace } = options;
    [this.#program, this.#options, this.#recorder] = [program, options, recorder];
    this.server = new SimulatedServer([...crdFamilies(program, !!onlyNamespace).values()].flat(), {
      webhooks: webhooksOf(program).admission,
      installation: { name, namespace, onlyNamespace },
      cluster: () => this.#cluster(),
      stateOf: (section) => this.#running?.host.stateOf(section),
      onError: (path, error) => recorder.fail(`the webhook ${path} failed: ${error.message}`, error),
    });
    const rules = rulesOf(
      program,
      reconcilers.map(({ section }) => section),
    );
    this.#api = this.server.connect({
      username: `system:serviceaccount:${namespace}:${name}`,
      agent: name,
      roles: [
        { namespace: onlyNamespace, rules: rules.cluster },
        { namespace, rules: rules.namespace },
      ],
      intercept: (request) => {
        if (request.body) recorder.bodies.set(request.kind.kind, request.body);
        options.intercept(request);
      },
      onEffect: (effect) => recorder.onEffect(effect),
      onError: (error, { kind }) => {
        // A run may write to a kind before its watch has noticed that the test took it away.
        if (hasCode(error, 404) && this.server.catalog.isUninstalled(kind)) recorder.injected.add(error);
        if (hasCode(error, 403) && error.reason === 'Denied' && !recorder.injected.has(error))
          recorder.fail(`a request was denied: ${error.message}`);
      },
    });
  }

  /** Whether a section has yet to report, as while its code is imported. */
  get isStarting(): boolean {
    return this.#running?.host.sections().some(({ status }) => status.state === 'Starting') ?? false;
  }

  start(): void {
    if (this.#running) return;
    const { log } = this.#recorder;
    const logged = logActivity(log);
    const failures = new Failures(clock);
    const observe = (activity: Activity): void => {
      failures.observe(activity);
      logged(activity);
      this.#recorder.observe(activity);
    };
    this.registry = new Registry();
    const host = startHost(this.#program, {
      ...this.#options,
      log,
      observe,
      failures,
      configName: 'default',
      cluster: this.#cluster(observe),
      metrics: ownMetrics(this.registry),
      connect: (name) => {
        throw new Error(`a simulation has one cluster, and cannot connect to ${name}`);
      },
    });
    const listener = onCallbackError(({ message, ...fields }) => log.error(fields, '%s', message));
    this.#running = { host, listener };
  }

  /** No run starts after the call. */
  stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    if (running) this.#stopped = running.host.stop().finally(() => running.listener[Symbol.dispose]());
    return this.#stopped;
  }

  #cluster(observe?: (activity: Activity) => void): Cluster {
    return createCluster(this.#api, {
      clock,
      observe,
      watchSeconds: WATCH_SECONDS,
      namespace: this.#options.onlyNamespace,
    });
  }
}
