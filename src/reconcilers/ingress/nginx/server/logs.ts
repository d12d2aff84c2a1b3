import { join } from 'node:path';
import type { Logger } from 'pino';
import { ACCESS_LOG, ERROR_LOG, printedOf } from '../config/access-log.ts';
import { LogFile } from './log-file.ts';
import type { TrafficMetrics } from './metrics.ts';

const READ_MS = 250;
/** With this much waiting for a reader of standard output, further lines are dropped. */
const MAX_UNREAD_BYTES = 4 << 20;
const MAX_ERRORS_PER_READ = 25;

/** Carries NGINX's access log to standard output and to metrics, and its error log to Weir's own. */
export class Logs {
  readonly #access: LogFile;
  readonly #errors: LogFile;
  readonly #metrics: TrafficMetrics;
  readonly #log: Logger;
  readonly #printsAccess: boolean;
  readonly #timer = setInterval(() => void (this.#reading ??= this.#read()), READ_MS).unref();
  #reading: Promise<void> | undefined;

  constructor(
    folder: string,
    reopen: () => void,
    metrics: TrafficMetrics,
    log: Logger,
    printsAccess: boolean,
  ) {
    this.#access = new LogFile(join(folder, ACCESS_LOG), reopen);
    this.#errors = new LogFile(join(folder, ERROR_LOG), reopen);
    this.#metrics = metrics;
    this.#log = log;
    this.#printsAccess = printsAccess;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#reading;
    await this.#read();
    await Promise.all([this.#access.close(), this.#errors.close()]);
  }

  async #read(): Promise<void> {
    const isBlocked = (): boolean => process.stdout.writableLength > MAX_UNREAD_BYTES;
    let errors = 0;
    try {
      await this.#access.read((lines) => {
        const count = this.#metrics.countRequests(lines.toString('latin1'));
        if (!this.#printsAccess) return;
        if (isBlocked()) this.#metrics.countDropped('access', count);
        else process.stdout.write(printedOf(lines));
      });
      await this.#errors.read((lines) => {
        for (const line of lines.toString().split('\n').slice(0, -1)) {
          if (++errors > MAX_ERRORS_PER_READ || isBlocked()) this.#metrics.countDropped('error', 1);
          else if (/^\d{4}\//.test(line)) this.#log.warn({ nginx: withoutCredentials(line) }, 'NGINX says');
        }
      });
    } catch (error) {
      this.#log.debug({ err: error }, "cannot read NGINX's logs");
    }
    this.#reading = undefined;
  }
}

/** NGINX's errors quote the request with its query, and the name of a user who failed to sign in. */
export function withoutCredentials(line: string): string {
  return line
    .replace(/, referrer: .*/s, '')
    .replace(/\?\S*/g, (query) => (query.endsWith('",') ? '",' : ''))
    .replace(/user ".*?("(?=:? (was not found|password mismatch))|$)/s, 'user');
}
