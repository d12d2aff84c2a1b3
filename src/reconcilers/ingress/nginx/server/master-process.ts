import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import { socketOf, STATUS_SOCKET } from '../config/main.ts';
import { Workers } from './workers.ts';

export const CONFIG_FILE = 'nginx.conf';

const POLL_MS = 5;
/** An old worker that is stuck does not hold up later reloads for longer than this. */
const SWITCH_TIMEOUT_MS = 5000;
const LOAD_TIMEOUT_MS = 120_000;
/** Runs NGINX beside a shell that stops it when descriptor 3 closes, which happens even if Weir is killed. */
const EXIT_WITH_PARENT = '(read _ <&3; kill -s TERM 0) 2>&- & exec "$@" 3<&-';

/** NGINX rejected a configuration, and keeps serving the previous one. */
export class ConfigError extends Error {}

export async function checkVersion(binary: string): Promise<void> {
  const { stderr } = await promisify(execFile)(binary, ['-v']).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`cannot run ${binary} (${error.code}): name NGINX with --nginx-binary`);
  });
  const [found = 'of an unknown version', major, minor] = /(\d+)\.(\d+)\.\d+/.exec(stderr) ?? [];
  if (!(Number(major) > 1 || Number(minor) >= 30))
    throw new Error(
      `${binary} is NGINX ${found}, and Weir needs 1.30 or later: use Weir's nginx image, or install it from nginx.org and name it with --nginx-binary`,
    );
}

const argumentsFor = (folder: string, file: string): string[] => [
  '-p',
  folder,
  '-c',
  join(folder, file),
  '-e',
  'stderr',
];

/** Whether NGINX would load this file. It does not disturb the one that runs. */
export function isValidConfig(binary: string, folder: string, file: string): Promise<boolean> {
  const options = { cwd: folder, env: { PATH: process.env.PATH }, timeout: LOAD_TIMEOUT_MS };
  return promisify(execFile)(binary, ['-t', '-q', ...argumentsFor(folder, file)], options).then(
    () => true,
    () => false,
  );
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended already.
  }
}

/** One NGINX master process and its workers. */
export class MasterProcess {
  readonly #child: ChildProcess;
  readonly #folder: string;
  readonly #log: Logger;
  readonly workers = new Workers();
  #startsBefore = 0;
  #configError: string | undefined;
  #exitMessage: string | undefined;

  /** Resolves with the exit code or signal, once the master and its workers have ended. */
  readonly ended: Promise<string>;

  constructor(binary: string, folder: string, log: Logger) {
    this.#folder = folder;
    this.#log = log;
    rmSync(join(folder, STATUS_SOCKET), { force: true });
    const command = [binary, ...argumentsFor(folder, CONFIG_FILE)];
    const child = spawn('/bin/sh', ['-c', EXIT_WITH_PARENT, 'sh', ...command], {
      cwd: folder,
      // No cloud credentials, and a process group of its own.
      env: { PATH: process.env.PATH },
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    });
    this.#child = child;

    // Not readline, which also ends a line at U+2028: a path may have one, and its error would be cut short.
    let unread = '';
    (child.stderr as Readable).setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (unread + chunk).split('\n');
      unread = lines.pop() ?? '';
      for (const line of lines) this.#observe(line.replace(/[\u2028\u2029]/g, ' '));
    });
    // Workers that outlive their master would keep the ports.
    child.once('exit', () => this.kill());
    this.ended = once(child, 'close')
      .then(([code, signal]) => String(signal ?? `exit code ${code}`), String)
      .then((how) => (this.#exitMessage = `NGINX ended with ${how}`));
  }

  #observe(line: string): void {
    const [, level, pid = this.#child.pid, message = ''] =
      /^(?:nginx:|\S+ \S+) \[(\w+)\] (?:(\d+)#\d+: )?(.*)/s.exec(line) ?? [];
    if (level === 'notice') return this.workers.observe(Number(pid), message, performance.now());
    // That is how a Service with no endpoints looks to NGINX.
    if (/^\w+\.invalid could not be resolved/.test(message)) return;
    if (/^deleting socket \d+\.sock$/.test(message)) return;
    if (level === 'emerg' && Number(pid) === this.#child.pid) this.#configError ??= message;
    this.#log.warn({ nginx: line }, 'NGINX says');
  }

  /**
   * Resolves once every new connection gets the configuration with this serial number. The master stops the old workers
   * only after a fixed 100 ms, in which they take nearly all connections. `switchesAtOnce` does not wait for that.
   */
  async serving(serial: number, switchesAtOnce = false): Promise<void> {
    const answers = async (): Promise<boolean> =>
      this.workers.starts > this.#startsBefore && (await this.get('/', socketOf(serial))) === String(serial);
    if (!(await this.until(answers, LOAD_TIMEOUT_MS)))
      throw new Error('NGINX did not load its configuration in time');
    if (switchesAtOnce) for (const pid of this.workers.outdated) signal(pid, 'SIGQUIT');
    await this.until(() => this.workers.outdated.size === 0, SWITCH_TIMEOUT_MS);
  }

  /** False if the time runs out. Throws if NGINX rejects its configuration or ends. */
  async until(isDone: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
    const deadline = performance.now() + timeoutMs;
    while (!(await isDone())) {
      if (this.#configError !== undefined) throw new ConfigError(this.#configError);
      if (this.#exitMessage !== undefined) throw new Error(this.#exitMessage);
      if (performance.now() > deadline) return false;
      await sleep(POLL_MS);
    }
    return true;
  }

  /** The master checks the file itself as it loads it, so `nginx -t` would only parse it twice. */
  reload(serial: number, switchesAtOnce: boolean): Promise<void> {
    this.#configError = undefined;
    this.#startsBefore = this.workers.starts;
    this.#child.kill('SIGHUP');
    return this.serving(serial, switchesAtOnce);
  }

  /** Ends old workers if there are too many. False while a reload must wait for that. */
  makeRoom(): boolean {
    const excess = this.workers.takeExcess(performance.now());
    for (const pid of excess ?? []) signal(pid, 'SIGTERM');
    if (excess?.length)
      this.#log.warn('ended the oldest NGINX workers and their connections, to make room for a reload');
    return excess !== undefined;
  }

  reopenLogs(): void {
    this.#child.kill('SIGUSR1');
  }

  /** Takes no more connections, and ends when the open ones have. */
  drain(): void {
    this.#child.kill('SIGQUIT');
  }

  kill(): void {
    if (this.#child.pid && this.#exitMessage === undefined) signal(-this.#child.pid, 'SIGKILL');
  }

  /** Asks a worker. Undefined if none answers. */
  async get(path: '/' | '/status', socket = STATUS_SOCKET): Promise<string | undefined> {
    try {
      const request = get({
        socketPath: join(this.#folder, socket),
        path,
        agent: false,
        signal: AbortSignal.timeout(1000),
      });
      const [response] = (await once(request.on('error', Boolean), 'response')) as [IncomingMessage];
      return await text(response);
    } catch {
      return undefined;
    }
  }
}
