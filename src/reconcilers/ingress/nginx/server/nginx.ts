import { networkInterfaces } from 'node:os';
import type { Logger } from 'pino';
import { Subject, type Observable } from 'rxjs';
import { InputError, type Address } from '../../../../streams/index.ts';
import { renderConfig } from '../config/main.ts';
import type { ConfigFile, Listeners, Site } from '../config/site.ts';
import { endpoint } from '../config/syntax.ts';
import type { Globals } from '../plan/globals.ts';
import type { Flags } from '../settings.ts';
import { Folder } from './folder.ts';
import { CONFIG_FILE, MasterProcess, ConfigError, versionOf } from './master-process.ts';

/** With the default shutdown delay, this fits in a Pod's default termination grace period of 30 s. */
const DRAIN_MS = 20_000;

export interface ServerConfig<S extends Site = Site> {
  readonly sites: ReadonlyMap<string, S>;
  readonly globals: Globals;
}

/** NGINX rejected a line that was made from this Ingress or certificate. */
export class RejectedLine extends InputError {
  readonly sourceId: string;

  constructor(message: string, sourceId: string) {
    super(message);
    this.sourceId = sourceId;
  }
}

/** What the supervisor needs of NGINX. It makes one call at a time. */
export interface NginxServer {
  readonly isRunning: boolean;
  /** Emits a message each time that NGINX exits unexpectedly. */
  readonly died$: Observable<string>;
  /** Starts or reloads. After a rejection or a throw, NGINX keeps serving the previous configuration. */
  load(config: ServerConfig): Promise<RejectedLine | undefined>;
  /** Removes the files that this configuration does not name. False if some cannot go yet. */
  removeUnusedFiles(config: ServerConfig): Promise<boolean>;
  stop(): Promise<void>;
}

export function listenersOf(flags: Pick<Flags, 'nginxHttpAddress' | 'nginxHttpsAddress'>): Listeners {
  const hasIpv6 = Object.values(networkInterfaces()).some((all) =>
    all?.some(({ family }) => family === 'IPv6'),
  );
  const listen = ({ host, port }: Address): string[] =>
    host ? [endpoint(host, port)] : [String(port), ...(hasIpv6 ? [endpoint('::', port)] : [])];
  return { http: listen(flags.nginxHttpAddress), https: listen(flags.nginxHttpsAddress) };
}

/** The real NGINX, and its files. */
export class Nginx implements NginxServer {
  readonly #flags: Flags;
  readonly #log: Logger;
  readonly #listeners: Listeners;
  readonly #died = new Subject<string>();
  #version: number | undefined;
  #folder: Folder | undefined;
  #master: MasterProcess | undefined;
  #serial = 0;

  readonly died$: Observable<string> = this.#died.asObservable();

  constructor(flags: Flags, log: Logger) {
    this.#flags = flags;
    this.#log = log;
    this.#listeners = listenersOf(flags);
  }

  get isRunning(): boolean {
    return this.#master !== undefined;
  }

  async load(config: ServerConfig): Promise<RejectedLine | undefined> {
    const version = (this.#version ??= await versionOf(this.#flags.nginxBinary));
    const folder = (this.#folder ??= await Folder.create(this.#flags.nginxHttpAddress.port));
    const platform = { listeners: this.#listeners, version, isRoot: process.getuid?.() === 0 };
    const serial = ++this.#serial;
    const startedAt = performance.now();
    const content = renderConfig(config.sites, config.globals, platform, serial);
    await folder.add(filesOf(config));
    await folder.write({ name: CONFIG_FILE, content });
    try {
      await (this.#master?.reload(serial) ?? this.#start(folder, serial));
      const durationMs = Math.round(performance.now() - startedAt);
      this.#log.info({ serial, hosts: config.sites.size - 1, durationMs }, 'NGINX loaded a configuration');
      return undefined;
    } catch (error) {
      const rejection =
        error instanceof ConfigError && rejectedLineIn(error.message, config, content, folder.path);
      if (rejection) return rejection;
      throw error;
    }
  }

  async removeUnusedFiles(config: ServerConfig): Promise<boolean> {
    return (await this.#folder?.keepOnly(filesOf(config))) ?? true;
  }

  async stop(): Promise<void> {
    const master = this.#master;
    this.#master = undefined;
    master?.drain();
    const overdue = setTimeout(() => master?.kill(), DRAIN_MS);
    await master?.ended;
    clearTimeout(overdue);
    await this.#folder?.remove();
  }

  async #start(folder: Folder, serial: number): Promise<void> {
    const master = new MasterProcess(this.#flags.nginxBinary, folder.path, this.#log);
    try {
      await master.serving(serial);
    } catch (error) {
      master.kill();
      await master.ended;
      throw error;
    }
    this.#master = master;
    void master.ended.then((how) => {
      if (this.#master !== master) return;
      this.#master = undefined;
      this.#died.next(how);
    });
  }
}

function* filesOf({ sites }: ServerConfig): Iterable<ConfigFile> {
  for (const { files } of sites.values()) yield* files;
}

/** NGINX's error message gives a line number, or else the file name of a certificate. */
function rejectedLineIn(
  message: string,
  { sites }: ServerConfig,
  content: string,
  folder: string,
): RejectedLine | undefined {
  const [detail = '', lineNumber] = message.split(` in ${folder}/${CONFIG_FILE}:`);
  const rejected = lineNumber && content.split('\n')[Number(lineNumber) - 1];
  for (const { lines } of sites.values()) {
    for (const { text, sourceId } of lines) {
      if (sourceId && (text === rejected || detail.includes(`${folder}/${sourceId}`)))
        return new RejectedLine(detail.replaceAll(`${folder}/`, ''), sourceId);
    }
  }
  return undefined;
}
