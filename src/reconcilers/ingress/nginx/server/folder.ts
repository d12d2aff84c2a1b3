import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BAD_GATEWAY_PAGE, PAGES } from '../config/errors.ts';
import type { ConfigFile } from '../config/syntax.ts';

/** After a reload, old workers take requests for a moment longer, and open password files for each. */
const GRACE_MS = 1500;

/** The one place where NGINX keeps files. Only our own user can enter it. */
export class Folder {
  readonly path: string;
  readonly #unusedSince = new Map<string, number | undefined>();

  private constructor(path: string) {
    this.path = path;
  }

  /** Also removes the folder, with its keys, of a killed Weir process that used the same port. */
  static async create(port: number): Promise<Folder> {
    const prefix = `weir-nginx-${port}-`;
    for (const name of await readdir(tmpdir())) {
      const pid = name.startsWith(prefix) ? parseInt(name.slice(prefix.length)) : NaN;
      // A container's process has the same id after each restart.
      if (pid === process.pid || (pid > 0 && !isAlive(pid)))
        await rm(join(tmpdir(), name), { recursive: true, force: true }).catch(() => undefined);
    }
    const folder = new Folder(await mkdtemp(join(tmpdir(), `${prefix}${process.pid}-`)));
    await mkdir(join(folder.path, PAGES));
    await folder.write(BAD_GATEWAY_PAGE);
    return folder;
  }

  write({ name, content }: ConfigFile): Promise<void> {
    return writeFile(join(this.path, name), content, { mode: 0o600 });
  }

  /** For files that are named after their content. */
  async add(files: Iterable<ConfigFile>): Promise<void> {
    for (const file of files) {
      if (!this.#unusedSince.has(file.name)) await this.write(file);
      this.#unusedSince.set(file.name, undefined);
    }
  }

  /** Removes all other files. Returns false if some must stay until `GRACE_MS` has passed. */
  async keepOnly(files: Iterable<ConfigFile>): Promise<boolean> {
    const used = new Set(Array.from(files, ({ name }) => name));
    const now = performance.now();
    for (const [name, since = now] of this.#unusedSince) {
      if (used.has(name)) continue;
      this.#unusedSince.set(name, since);
      if (now - since < GRACE_MS) continue;
      await rm(join(this.path, name), { force: true });
      this.#unusedSince.delete(name);
    }
    return this.#unusedSince.size === used.size;
  }

  remove(): Promise<void> {
    return rm(this.path, { recursive: true, force: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}
