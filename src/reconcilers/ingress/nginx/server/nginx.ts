import { availableParallelism, networkInterfaces } from 'node:os';
import type { Logger } from 'pino';
import { Subject, type Observable } from 'rxjs';
import type { Address } from '../../../../streams/index.ts';
import {
  configLines,
  filesOf,
  renderConfig,
  upstreamsOf,
  type Platform,
  type ServerConfig,
} from '../config/main.ts';
import type { Listeners } from '../config/site-parts.ts';
import type { Site } from '../config/site.ts';
import { endpoint } from '../config/syntax.ts';
import type { Server, Upstream } from '../config/upstreams.ts';
import { ANY_HOST, wildcardOf } from '../model/host.ts';
import { DEFAULT_HTTP_ADDRESS, type Flags } from '../settings.ts';
import { RejectedLine, sourceByHalving, sourceNamedIn } from './blame.ts';
import { Folder } from './folder.ts';
import { Logs } from './logs.ts';
import { checkVersion, CONFIG_FILE, ConfigError, isValidConfig, MasterProcess } from './master-process.ts';
import type { TrafficMetrics } from './metrics.ts';
import type { Resolver } from './resolver.ts';

/** With the default shutdown delay, this fits in a Pod's default termination grace period of 30 s. */
const DRAIN_MS = 20_000;
/** Time for NGINX to send a lost query twice more. */
const LOOKUP_TIMEOUT_MS = 12_000;
const STATUS_MS = 2000;
/** With no CPU limit, a large node would otherwise give more workers than the memory limit holds. */
const MAX_DEFAULT_WORKERS = 8;
const TRIAL_FILE = 'trial.conf';

/** What the supervisor needs of NGINX. It makes one call at a time. */
export interface NginxServer {
  readonly isRunning: boolean;
  /** Emits a message each time that NGINX exits unexpectedly. */
  readonly died$: Observable<string>;
  /** Starts or reloads. After a rejection or a throw, NGINX keeps serving the previous configuration. */
  load(config: ServerConfig): Promise<RejectedLine | undefined>;
  /** Sends a site's endpoints to the upstreams that NGINX has already. It may be called at any time. */
  updateEndpoints(site: Site): void;
  /** False while there are too many old workers for another reload. */
  makeRoom(): boolean;
  /** Removes the files that this configuration does not name. False if some cannot go yet. */
  removeUnusedFiles(config: ServerConfig): Promise<boolean>;
  stop(): Promise<void>;
}

export function listenersOf(flags: Flags): Listeners {
  const hasIpv6 = Object.values(networkInterfaces()).some((all) =>
    all?.some(({ family }) => family === 'IPv6'),
  );
  const listen = ({ host, port }: Address): string[] =>
    host ? [endpoint(host, port)] : [String(port), ...(hasIpv6 ? [endpoint('::', port)] : [])];
  const withPorts = (first: Address, ports: readonly number[] = []): Address[] => [
    first,
    ...ports.map((port) => ({ ...first, port })),
  ];
  const http = withPorts(flags.nginxHttpAddress ?? DEFAULT_HTTP_ADDRESS, flags.nginxExtraHttpPorts);
  const https = withPorts(flags.nginxHttpsAddress, flags.nginxExtraHttpsPorts);
  return {
    http: http.flatMap(listen),
    https: https.flatMap(listen),
    httpPorts: http.map(({ port }) => port),
    httpsPorts: https.map(({ port }) => port),
  };
}

/** What NGINX needs around it. It outlives a master process that dies. */
interface Environment {
  readonly folder: Folder;
  readonly resolver: Resolver;
  readonly logs: Logs;
  readonly platform: Platform;
  readonly statusTimer: NodeJS.Timeout;
}

/** The real NGINX, with its files, logs and resolver. */
export class Nginx implements NginxServer {
  readonly #flags: Flags;
  readonly #log: Logger;
  readonly #metrics: TrafficMetrics;
  readonly #died = new Subject<string>();
  /** The newest endpoints of each name. A configuration's own may be older by the time that it loads. */
  readonly #latest = new Map<string, Server>();
  #environment: Environment | undefined;
  #master: MasterProcess | undefined;
  #loaded: ServerConfig | undefined;
  #serial = 0;

  readonly died$: Observable<string> = this.#died.asObservable();

  constructor(flags: Flags, log: Logger, metrics: TrafficMetrics) {
    this.#flags = flags;
    this.#log = log;
    this.#metrics = metrics;
  }

  get isRunning(): boolean {
    return this.#master !== undefined && !!this.#loaded?.sites.size;
  }

  updateEndpoints({ upstreams }: Site): void {
    for (const server of serversOf(upstreams)) {
      this.#latest.set(server.name, server);
      this.#environment?.resolver.update(server);
    }
  }

  makeRoom(): boolean {
    return this.#master?.makeRoom() ?? true;
  }

  async load(config: ServerConfig): Promise<RejectedLine | undefined> {
    // A name that comes after this point belongs to a later configuration.
    const earlier = [...this.#latest.keys()];
    const environment = (this.#environment ??= await this.#prepare());
    await environment.folder.add(filesOf(config));
    // A new upstream has no addresses until its first lookup, so it is loaded before traffic moves to it.
    // With no sites NGINX does not listen, which is how it starts.
    const loaded = (this.#master && this.#loaded) ?? { sites: new Map(), globals: config.globals };
    const upcoming = upstreamsForLiveHosts(config, loaded);
    if (upcoming.length > 0) await this.#apply(environment, { ...loaded, upcoming });
    try {
      await this.#apply(environment, config);
      const used = new Set(serversOf([...upstreamsOf(config).values()]).map(({ name }) => name));
      for (const name of earlier) if (!used.has(name)) this.#latest.delete(name);
      return undefined;
    } catch (error) {
      const rejection =
        error instanceof ConfigError && (await this.#blame(environment, config, error.message));
      if (rejection) return rejection;
      throw error;
    }
  }

  async removeUnusedFiles(config: ServerConfig): Promise<boolean> {
    return (await this.#environment?.folder.keepOnly(filesOf(config))) ?? true;
  }

  async stop(): Promise<void> {
    const master = this.#master;
    this.#master = undefined;
    master?.drain();
    const overdue = setTimeout(() => master?.kill(), DRAIN_MS);
    await master?.ended;
    clearTimeout(overdue);
    if (!this.#environment) return;
    const { folder, resolver, logs, statusTimer } = this.#environment;
    clearInterval(statusTimer);
    resolver.close();
    await logs.close();
    await folder.remove();
  }

  async #prepare(): Promise<Environment> {
    const flags = this.#flags;
    await checkVersion(flags.nginxBinary);
    const folder = await Folder.create((flags.nginxHttpAddress ?? DEFAULT_HTTP_ADDRESS).port);
    // On demand, so that a process with no NGINX does not load the DNS library.
    const resolver = await (await import('./resolver.ts')).Resolver.start();
    const platform = {
      listeners: listenersOf(flags),
      isRoot: process.getuid?.() === 0,
      // Node follows the container's CPU limit, and NGINX's own `auto` counts the node's cores.
      defaultWorkers: Math.min(availableParallelism(), MAX_DEFAULT_WORKERS),
      workers: flags.nginxWorkers,
      workerShutdownMs: flags.nginxWorkerShutdownTimeout && Math.ceil(flags.nginxWorkerShutdownTimeout),
      resolvers: resolver.addresses,
    };
    const logs = new Logs(
      folder.path,
      () => this.#master?.reopenLogs(),
      this.#metrics,
      this.#log,
      flags.nginxAccessLog,
    );
    const statusTimer = setInterval(() => void this.#readStatus(), STATUS_MS).unref();
    return { folder, resolver, logs, platform, statusTimer };
  }

  async #readStatus(): Promise<void> {
    const master = this.#master;
    if (master) this.#metrics.setProcess((await master.get('/status')) ?? '', master.workers.oldCount);
  }

  async #apply({ folder, resolver, platform }: Environment, config: ServerConfig): Promise<void> {
    const serial = ++this.#serial;
    const startedAt = performance.now();
    await folder.write({ name: CONFIG_FILE, content: renderConfig(config, platform, serial) });
    const upstreams = [...upstreamsOf(config).values()];
    const known = this.#master && this.#loaded && upstreamsOf(this.#loaded);
    const fresh = serversOf(upstreams.filter(({ name }) => !known?.has(name)));
    resolver.beginLoad(fresh.map((server) => this.#latest.get(server.name) ?? server));

    const running = this.#master;
    const master = running ?? new MasterProcess(this.#flags.nginxBinary, folder.path, this.#log);
    try {
      // New workers that have names to look up need the time that the master gives them.
      await (running ? master.reload(serial, fresh.length === 0) : master.serving(serial));
      // A start can afford the second that proof takes. A reload holds up the changes behind it.
      const hasAddresses = (): boolean =>
        running ? resolver.hasAnswered(fresh) : resolver.hasConfirmed(fresh);
      const isResolved = await master.until(hasAddresses, LOOKUP_TIMEOUT_MS);
      if (!isResolved && !running) throw new Error("NGINX cannot reach Weir's resolver on 127.0.0.1");
      // One more round trip, in which NGINX takes in the last answers.
      if (fresh.length > 0) await master.get('/');
    } catch (error) {
      this.#metrics.countFailedLoad();
      if (!running) master.kill();
      if (!running) await master.ended;
      throw error;
    } finally {
      resolver.endLoad();
    }
    if (!running) this.#adopt(master);
    // Names stay for one load more, as the workers that use them have only just stopped taking connections.
    const kept = new Set(serversOf([...upstreams, ...(known?.values() ?? [])]).map(({ name }) => name));
    resolver.keepOnly(kept);
    this.#loaded = config;
    this.#metrics.countLoad(config.sites);
    const durationMs = Math.round(performance.now() - startedAt);
    if (config.upcoming) this.#log.info({ serial, durationMs }, 'NGINX looked up new Services');
    else this.#log.info({ serial, hosts: config.sites.size - 1, durationMs }, 'NGINX loaded a configuration');
  }

  #adopt(master: MasterProcess): void {
    this.#master = master;
    void master.ended.then((how) => {
      if (this.#master !== master) return;
      this.#master = undefined;
      this.#died.next(how);
    });
  }

  async #blame(
    { folder, platform }: Environment,
    config: ServerConfig,
    message: string,
  ): Promise<RejectedLine | undefined> {
    const isValid = async (trial: ServerConfig): Promise<boolean> => {
      await folder.write({ name: TRIAL_FILE, content: renderConfig(trial, platform, 0) });
      return isValidConfig(this.#flags.nginxBinary, folder.path, TRIAL_FILE);
    };
    const sourceId =
      sourceNamedIn(message, configLines(config, platform, 0), folder.path) ??
      (await sourceByHalving(config, this.#loaded, isValid));
    const [detail = ''] = message.split(` in ${folder.path}/${CONFIG_FILE}:`);
    return sourceId === undefined
      ? undefined
      : new RejectedLine(detail.replaceAll(`${folder.path}/`, ''), sourceId);
  }
}

const serversOf = (upstreams: readonly Upstream[]): Server[] => upstreams.flatMap(({ servers }) => servers);

/** The upstreams that `loaded` lacks, of hosts that may be getting requests already. At a start, any host may. */
function upstreamsForLiveHosts(config: ServerConfig, loaded: ServerConfig): Upstream[] {
  const known = upstreamsOf({ ...loaded, upcoming: [] });
  const isLive = (host: string): boolean =>
    loaded.sites.size === 0 ||
    [host, wildcardOf(host), ANY_HOST].some((name) => loaded.sites.get(name)?.upstreams.length);
  const wanted: Upstream[] = [];
  for (const [host, { upstreams }] of config.sites)
    for (const upstream of upstreams) if (!known.has(upstream.name) && isLive(host)) wanted.push(upstream);
  const warm = new Set(loaded.upcoming?.map(({ name }) => name));
  return wanted.every(({ name }) => warm.has(name)) ? [] : wanted;
}
