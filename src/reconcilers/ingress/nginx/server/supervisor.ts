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
  requeueAfter,
  sameData,
  workQueue,
  type Outcome,
  type BackgroundService,
} from '../../../../streams/index.ts';
import type { Site } from '../config/site.ts';
import type { Globals } from '../plan/globals.ts';
import type { Config, Objection, Proxy } from './nginx.ts';

/** Lets the hosts of one burst into one reload. Those that come during a reload share the next. */
const GATHER_MS = 1;
const RESTART_MS = 200;
const TIDY_MS = 1000;

/**
 * Keeps NGINX running on the sites that are wanted. It outlives the section, the Lease and the API server.
 * NGINX first starts when every host that was expected has a site, so it never serves a part of the whole.
 */
export class Supervisor<S extends Site> implements BackgroundService {
  readonly #proxy: Proxy;
  readonly #shutdownDelayMs: number;
  readonly #wanted = new Map<string, S>();
  readonly #objections = new Map<string, Map<string, string>>();
  readonly #changed = new Subject<void>();
  readonly #rejected = new Subject<string>();
  readonly #problem = new BehaviorSubject<string | undefined>(undefined);
  readonly #loop: Subscription;
  #globals: Globals | undefined;
  #awaited: Set<string> | undefined;
  #served: Config<S> | undefined;
  #loading: Config<S> | undefined;
  #isUnsafe = false;
  #isWanted = false;
  #syncing: Promise<unknown> | undefined;

  /** Hosts to plan again, because NGINX objected to something in them. */
  readonly rejected$: Observable<string> = this.#rejected.asObservable();
  /** Why NGINX is not serving what is wanted, where no one host is the cause. */
  readonly problem$: Observable<string | undefined> = this.#problem.pipe(distinctUntilChanged());

  constructor(proxy: Proxy, shutdownDelayMs: number, log: Logger) {
    this.#proxy = proxy;
    this.#shutdownDelayMs = shutdownDelayMs;
    const died$ = proxy.died$.pipe(tap((how) => log.error(how)));
    this.#loop = merge(this.#changed.pipe(auditTime(GATHER_MS)), died$.pipe(delay(RESTART_MS)))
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

  get globals(): Globals | undefined {
    return this.#globals;
  }

  hosts(): string[] {
    return [...this.#wanted.keys()];
  }

  /** The site that NGINX has loaded for a host. One that is loading may be answering already, so it waits for that. */
  async served(host: string): Promise<S | undefined> {
    if (this.#loading && this.#loading.sites.get(host) !== this.#served?.sites.get(host))
      await this.#syncing?.catch(() => undefined);
    return this.#served?.sites.get(host);
  }

  /** What NGINX said, by what was to blame. */
  objections(host: string): ReadonlyMap<string, string> | undefined {
    return this.#objections.get(host);
  }

  /** Whether the section is on. Once NGINX has started, it serves either way. */
  want(isWanted: boolean): void {
    this.#isWanted = isWanted;
    this.#awaited = undefined;
  }

  /** Names the hosts that must have been put before NGINX first starts. */
  expect(hosts: readonly string[]): void {
    this.#awaited = new Set(hosts);
  }

  /** Unsafe globals keep NGINX from starting, but do not freeze one that runs. */
  configure(globals: Globals, isUnsafe: boolean): void {
    this.#globals = globals;
    this.#isUnsafe = isUnsafe;
    this.#changed.next();
  }

  /** With no site, the host goes. Objections are forgotten unless they blame one of `suspects`. */
  put(host: string, site: S | undefined, suspects: readonly string[] = []): void {
    if (site) this.#wanted.set(host, site);
    else this.#wanted.delete(host);
    const kept = [...(this.#objections.get(host) ?? [])].filter(([blame]) => suspects.includes(blame));
    if (kept.length > 0) this.#objections.set(host, new Map(kept));
    else this.#objections.delete(host);
    this.#awaited?.delete(host);
    this.#changed.next();
  }

  isReady(): boolean {
    return this.#served ? this.#proxy.isRunning : !this.#isWanted;
  }

  async stop(): Promise<void> {
    // Load balancers go on sending until they have seen readiness fail.
    if (this.#proxy.isRunning) await firstValueFrom(timer(this.#shutdownDelayMs));
    this.#loop.unsubscribe();
    await this.#syncing?.catch(() => undefined);
    await this.#proxy.stop();
  }

  async #sync(): Promise<Outcome | void> {
    // What worked comes back first, whatever may be wrong with what is wanted.
    if (this.#served && !this.#proxy.isRunning) await this.#proxy.load(this.#served);
    const mayStart = !this.#isUnsafe && this.#awaited?.size === 0;
    if (!this.#globals || !(this.#served ?? mayStart)) return;

    const wanted = { sites: new Map(this.#wanted), globals: this.#globals };
    const isLoaded = this.#served && this.#proxy.isRunning && isSame(wanted, this.#served);
    const objection = isLoaded ? undefined : await this.#load(wanted);
    if (objection) {
      this.#setAside(objection);
      return requeueAfter(0);
    }
    if (isLoaded) this.#served = wanted;
    if (!(await this.#proxy.tidy(wanted))) return requeueAfter(TIDY_MS);
  }

  async #load(config: Config<S>): Promise<Objection | undefined> {
    this.#loading = config;
    try {
      const objection = await this.#proxy.load(config);
      if (!objection) this.#served = config;
      return objection;
    } finally {
      this.#loading = undefined;
    }
  }

  /** The hosts at fault stay as they are served until they have been planned again, and the rest go ahead. */
  #setAside({ blame, reason }: Objection): void {
    for (const [host, { lines }] of this.#wanted) {
      if (!lines.some((line) => line.blame === blame)) continue;
      const served = this.#served?.sites.get(host);
      if (served) this.#wanted.set(host, served);
      else this.#wanted.delete(host);
      // Planning again did not help, and the host must not hold up the others.
      if (this.#objections.get(host)?.has(blame)) continue;
      this.#objections.set(host, new Map(this.#objections.get(host)).set(blame, reason));
      this.#awaited?.add(host);
      this.#rejected.next(host);
    }
  }
}

/** Upstreams and files are named after their content, so the lines tell all. */
function isSame(a: Config, b: Config): boolean {
  const textOf = (site?: Site): unknown => site?.lines.map(({ text }) => text);
  return (
    a.sites.size === b.sites.size &&
    sameData(a.globals, b.globals) &&
    [...a.sites].every(
      ([host, site]) => site === b.sites.get(host) || sameData(textOf(site), textOf(b.sites.get(host))),
    )
  );
}
