import { open, rm, type FileHandle } from 'node:fs/promises';

const CHUNK_BYTES = 1 << 18;
const ROTATE_BYTES = 8 << 20;
/** A reader that is this far behind skips ahead, so that the file stays small. */
const MAX_BEHIND_BYTES = 64 << 20;
/** Workers write to a removed file until they have seen the signal. */
const ROTATED_MS = 5000;

interface Opened {
  readonly handle: FileHandle;
  position: number;
  closeAt?: number;
}

/** Follows a file that NGINX appends lines to, and keeps it short. Make one call at a time. */
export class LogFile {
  readonly #path: string;
  readonly #reopen: () => void;
  readonly #buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  #files: Opened[] = [];

  /** `reopen` tells NGINX to open its logs again. */
  constructor(path: string, reopen: () => void) {
    this.#path = path;
    this.#reopen = reopen;
  }

  /** Passes on the whole lines that are new. The bytes are valid only during the call. */
  async read(onLines: (lines: Buffer) => void): Promise<void> {
    if (this.#files.every(({ closeAt }) => closeAt))
      this.#files.push({ handle: await open(this.#path, 'a+', 0o600), position: 0 });
    const now = performance.now();
    for (const file of this.#files) {
      const { size } = await file.handle.stat();
      if (size > ROTATE_BYTES && !file.closeAt) {
        await rm(this.#path, { force: true });
        this.#reopen();
        file.closeAt = now + ROTATED_MS;
      }
      if (size - file.position > MAX_BEHIND_BYTES) file.position = size;
      while (file.position < size) {
        const { bytesRead } = await file.handle.read(this.#buffer, 0, CHUNK_BYTES, file.position);
        const length = this.#buffer.subarray(0, bytesRead).lastIndexOf('\n') + 1;
        if (length === 0 && bytesRead < CHUNK_BYTES) break;
        file.position += length || bytesRead;
        onLines(this.#buffer.subarray(0, length));
      }
    }
    const finished = this.#files.filter(({ closeAt = Infinity }) => closeAt < now);
    this.#files = this.#files.filter((file) => !finished.includes(file));
    for (const { handle } of finished) await handle.close();
  }

  async close(): Promise<void> {
    for (const { handle } of this.#files.splice(0)) await handle.close();
  }
}
