import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import { SERIAL_SOCKET } from '../config/main.ts';

export const CONFIG_FILE = 'nginx.conf';

/** Polling faster gains nothing, because the master process sleeps for 100 ms after each reload. */
const POLL_MS = 50;
const LOAD_TIMEOUT_MS = 120_000;
/** Runs NGINX beside a shell that stops it when descriptor 3 closes, which happens even if Weir is killed. */
const EXIT_WITH_PARENT = '(read _ <&3; kill -s TERM 0) 2>&- & exec "$@" 3<&-';

/** NGINX rejected a configuration, and keeps serving the previous one. */
export class ConfigError extends Error {}

/** 1.22.1 is 1_022_001. */
export async function versionOf(binary: string): Promise<number> {
  const { stderr } = await promisify(execFile)(binary, ['-v']).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`cannot run ${binary} (${error.code}): name NGINX with --nginx-binary`);
  });
  const parts = /\/(\d+)\.(\d+)\.(\d+)/.exec(stderr)?.slice(1) ?? [];
  const version = parts.reduce((sum, part) => sum * 1000 + Number(part), 0);
  if (version < 1_022_000) throw new Error(`${binary} is not NGINX 1.22 or later`);
  return version;
}

/** One NGINX master process and its workers. */
export class MasterProcess {
  readonly #child: ChildProcess;
  readonly #socket: string;
  #configError: string | undefined;
  #exitMessage: string | undefined;

  /** Resolves with the exit code or signal, once the master and its workers have ended. */
  readonly ended: Promise<string>;

  constructor(binary: string, folder: string, log: Logger) {
    this.#socket = join(folder, SERIAL_SOCKET);
    rmSync(this.#socket, { force: true });
    const command = [binary, '-p', folder, '-c', join(folder, CONFIG_FILE), '-e', 'stderr'];
    const child = spawn('/bin/sh', ['-c', EXIT_WITH_PARENT, 'sh', ...command], {
      cwd: folder,
      // No cloud credentials, and a process group of its own.
      env: { PATH: process.env.PATH },
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    });
    this.#child = child;

    const emergency = new RegExp(`^(?:nginx: \\[emerg\\]|\\S+ \\S+ \\[emerg\\] ${child.pid}#\\d+:) (.*)`);
    createInterface({ input: child.stderr as Readable }).on('line', (line) => {
      this.#configError ??= emergency.exec(line)?.[1];
      log.warn({ nginx: line }, 'NGINX says');
    });
    // Workers that outlive their master would keep the ports.
    child.once('exit', () => this.kill());
    this.ended = once(child, 'close')
      .then(([code, signal]) => String(signal ?? `exit code ${code}`), String)
      .then((how) => (this.#exitMessage = `NGINX ended with ${how}`));
  }

  /** Resolves once a worker answers from the configuration with this serial number. */
  async serving(serial: number): Promise<void> {
    const deadline = performance.now() + LOAD_TIMEOUT_MS;
    while ((await this.#serial()) !== String(serial)) {
      if (this.#configError !== undefined) throw new ConfigError(this.#configError);
      if (this.#exitMessage !== undefined) throw new Error(this.#exitMessage);
      if (performance.now() > deadline) throw new Error('NGINX did not load its configuration in time');
      await sleep(POLL_MS);
    }
  }

  /** The master checks the file itself as it loads it, so `nginx -t` would only parse it twice. */
  reload(serial: number): Promise<void> {
    this.#configError = undefined;
    this.#child.kill('SIGHUP');
    return this.serving(serial);
  }

  /** Takes no more connections, and ends when the open ones have. */
  drain(): void {
    this.#child.kill('SIGQUIT');
  }

  kill(): void {
    try {
      if (this.#child.pid && this.#exitMessage === undefined) process.kill(-this.#child.pid, 'SIGKILL');
    } catch {
      // Nothing of the group is left.
    }
  }

  async #serial(): Promise<string | undefined> {
    try {
      const request = get({ socketPath: this.#socket, agent: false, signal: AbortSignal.timeout(1000) });
      const [response] = (await once(request.on('error', Boolean), 'response')) as [IncomingMessage];
      return await text(response);
    } catch {
      return undefined;
    }
  }
}
