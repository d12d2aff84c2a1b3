import type { Logger } from 'pino';
import {
  auditTime,
  BehaviorSubject,
  delay,
  distinctUntilChanged,
  firstValueFrom,
  map,
  merge,
  Subject,
  tap,
  timer,
  type Observable,
  type Subscription,
} from 'rxjs';
import {
  localCollection,
  requeueAfter,
  sameData,
  workQueue,
  type Collection,
  type Outcome,
  type BackgroundService,
} from '../../../../streams/index.ts';
import type { ServerConfig } from '../config/main.ts';
import { linesOf, type Site } from '../config/site.ts';
import type { Globals } from '../model/globals.ts';
import type { RejectedLine } from './blame.ts';
import type { NginxServer } from './nginx.ts';

/** Hosts that change within this time share one reload. Those that change during a reload share the next. */
const BATCH_MS = 1;
const RESTART_MS = 200;
const NO_ROOM_RETRY_MS = 200;
const CLEANUP_RETRY_MS = 1000;

export interface SupervisorOptions<S> {
  readonly shutdownDelayMs: number;
  /** The replica exists to serve, so it is not ready before it does, even while the section is off. */
  readonly isRequired?: boolean;
  /** Gets the hosts whose site has just come to be served, and with no site those that no longer are. */
  readonly onServed?: (changes: (readonly [host: string, site: S | undefined])[]) => void;
}

/**
 * Keeps NGINX running on the desired sites. It outlives the section, the Lease and the API server.
 * NGINX first starts when every host of `waitForHosts` has a site, so that it never serves only some of them.
 */
export class Supervisor<S extends Site> implements BackgroundService {
  readonly #server: NginxServer;
  readonly #options: SupervisorOptions<S>;
  readonly #desired = new Map<string, S>();
  readonly #rejections = new Map<string, ReadonlyMap<string, string>>();
  readonly #changed = new Subject<void>();
  readonly #published = localCollection<ReadonlyMap<string, string>>('NGINX rejection of host');
  readonly #problem = new BehaviorSubject<string | undefined>(undefined);
  readonly #loop: Subscription;
  #globals: Globals | undefined;
  #pendingHosts: Set<string> | undefined;
  #served: ServerConfig<S> | undefined;
  #loading: ServerConfig<S> | undefined;
  #isUnsafe = false;
  #isEnabled = false;
  #syncing: Promise<unknown> | undefined;

  /** By host: NGINX's error message for each `sourceId` that it rejected. */
  readonly rejections: Collection<ReadonlyMap<string, string>> = this.#published;
  /** Why NGINX is not serving the desired sites, when no single host is the cause. */
  readonly problem$: Observable<string | undefined> = this.#problem.pipe(distinctUntilChanged());

  constructor(server: NginxServer, options: SupervisorOptions<S>, log: Logger) {
    this.#server = server;
    this.#options = options;
    const died$ = server.died$.pipe(tap((how) => log.error(how)));
    this.#loop = merge(this.#changed.pipe(auditTime(BATCH_MS)), died$.pipe(delay(RESTART_MS)))
      .pipe(
        map(() => ({ key: 'nginx', causes: [] })),
        workQueue(() => (this.#syncing = this.#sync()), { backoff: { initialMs: 500, maxMs: 10_000 } }),
      )
      .subscribe(({ outcome }) => {
        const problem = 'error' in outcome ? outcome.error.message : undefined;
        if (problem && problem !== this.#problem.value) log.error(problem);
        this.#problem.next(problem);
      });
  }

  hosts(): string[] {
    return [...this.#desired.keys()];
  }

  /** The site that was last put for a host. */
  desired(host: string): S | undefined {
    return this.#desired.get(host);
  }

  /** The site that NGINX has loaded for a host. It waits for a reload of that host, which may be answering already. */
  async served(host: string): Promise<S | undefined> {
    if (this.#loading && this.#loading.sites.get(host) !== this.#served?.sites.get(host))
      await this.#syncing?.catch(() => undefined);
    return this.#served?.sites.get(host);
  }

  /** Whether the section is on. Once NGINX has started, it serves either way. */
  setEnabled(isEnabled: boolean): void {
    this.#isEnabled = isEnabled;
    this.#pendingHosts = undefined;
  }

  /** NGINX's first start waits until `put` has been called for each of these. */
  waitForHosts(hosts: readonly string[]): void {
    this.#pendingHosts = new Set(hosts);
  }

  /** Unsafe globals keep NGINX from starting, but one that runs still reloads. */
  configure(globals: Globals, isUnsafe: boolean): void {
    this.#globals = globals;
    this.#isUnsafe = isUnsafe;
    this.#changed.next();
  }

  /** With no site, the host is removed. Only the rejections of its current `sourceIds` are kept. */
  put(host: string, site: S | undefined, sourceIds: readonly string[] = []): void {
    if (site) this.#server.updateEndpoints(site);
    if (site) this.#desired.set(host, site);
    else this.#desired.delete(host);
    const kept = [...(this.#rejections.get(host) ?? [])].filter(([sourceId]) => sourceIds.includes(sourceId));
    this.#setRejections(host, kept);
    this.#pendingHosts?.delete(host);
    this.#changed.next();
  }

  isReady(): boolean {
    return this.#served ? this.#server.isRunning : !this.#isEnabled && !this.#options.isRequired;
  }

  async stop(): Promise<void> {
    // Load balancers go on sending until they have seen readiness fail.
    if (this.#server.isRunning) await firstValueFrom(timer(this.#options.shutdownDelayMs));
    this.#loop.unsubscribe();
    await this.#syncing?.catch(() => undefined);
    await this.#server.stop();
  }

  async #sync(): Promise<Outcome | void> {
    // After a crash, start with the last configuration that worked, because the desired one may not load.
    if (this.#served && !this.#server.isRunning) await this.#server.load(this.#served);
    const mayStart = !this.#isUnsafe && this.#pendingHosts?.size === 0;
    if (!this.#globals || !(this.#served ?? mayStart)) return;

    const desired = { sites: new Map(this.#desired), globals: this.#globals };
    const isLoaded = this.#served && this.#server.isRunning && isSame(desired, this.#served);
    if (!isLoaded && !this.#server.makeRoom()) return requeueAfter(NO_ROOM_RETRY_MS);
    const rejection = isLoaded ? undefined : await this.#load(desired);
    if (rejection) {
      this.#revertRejectedHosts(rejection);
      return requeueAfter(0);
    }
    if (isLoaded) this.#setServed(desired);
    if (!(await this.#server.removeUnusedFiles(desired))) return requeueAfter(CLEANUP_RETRY_MS);
  }

  async #load(config: ServerConfig<S>): Promise<RejectedLine | undefined> {
    this.#loading = config;
    try {
      const rejection = await this.#server.load(config);
      if (!rejection) this.#setServed(config);
      return rejection;
    } finally {
      this.#loading = undefined;
    }
  }

  #setServed(config: ServerConfig<S>): void {
    const before = this.#served?.sites;
    this.#served = config;
    const hosts = new Set([...(before?.keys() ?? []), ...config.sites.keys()]);
    const changed = [...hosts].filter((host) => before?.get(host) !== config.sites.get(host));
    this.#options.onServed?.(changed.map((host) => [host, config.sites.get(host)]));
  }

  /** Returns the rejected hosts to their served sites until they are planned again, so that the others can load. */
  #revertRejectedHosts({ sourceId, message }: RejectedLine): void {
    for (const [host, site] of this.#desired) {
      if (!linesOf(site).some((line) => line.sourceId === sourceId)) continue;
      const served = this.#served?.sites.get(host);
      if (served) this.#desired.set(host, served);
      else this.#desired.delete(host);
      // It was rejected before and planning again did not help, so it must not delay the first start.
      if (this.#rejections.get(host)?.has(sourceId)) continue;
      this.#pendingHosts?.add(host);
      this.#setRejections(host, [...(this.#rejections.get(host) ?? []), [sourceId, message]]);
    }
  }

  #setRejections(host: string, rejections: readonly (readonly [string, string])[]): void {
    if (rejections.length > 0) this.#rejections.set(host, new Map(rejections));
    else if (!this.#rejections.delete(host)) return;
    this.#published.edit([[host, this.#rejections.get(host)]]);
  }
}

/** Upstreams and files are named after their content, so they need no comparing. */
function isSame(a: ServerConfig, b: ServerConfig): boolean {
  const textOf = (site?: Site): unknown =>
    site && [site.hasTls, site.ingressName, linesOf(site).map(({ text }) => text)];
  return (
    a.sites.size === b.sites.size &&
    sameData(a.globals, b.globals) &&
    [...a.sites].every(
      ([host, site]) => site === b.sites.get(host) || sameData(textOf(site), textOf(b.sites.get(host))),
    )
  );
}
