import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A server that `startDaemon` has started. */
export interface Daemon extends AsyncDisposable {
  readonly pid: number | undefined;
  /** Polls `probe` until it succeeds. Fails with the program's last line of output if it exits first. */
  ready(probe: () => Promise<unknown>, signal?: AbortSignal): Promise<void>;
  stop(): Promise<void>;
}

const READY_MS = 45_000;

/** A throwaway server that does not outlive this process. */
export function startDaemon(program: string, args: readonly string[], env?: NodeJS.ProcessEnv): Daemon {
  // In its own process group, so that Ctrl-C reaches us first and things stop in order.
  const child = spawn(program, args, { env, detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
  let lastOutput = '';
  let ended = false;
  const kill = (): void => void child.kill('SIGKILL');
  child.stderr.on('data', (chunk: Buffer) => (lastOutput = (lastOutput + chunk.toString()).slice(-600)));
  process.once('exit', kill);
  const exited = once(child, 'close')
    .catch((error: unknown) => (lastOutput = String(error)))
    .finally(() => {
      ended = true;
      process.off('exit', kill);
    });
  const stop = async (): Promise<void> => {
    kill();
    await exited;
  };

  return {
    pid: child.pid,
    ready: async (probe, signal) => {
      const deadline = performance.now() + READY_MS;
      while (
        !(await probe().then(
          () => true,
          () => false,
        ))
      ) {
        if (ended || performance.now() > deadline)
          throw new Error(`${basename(program)} did not start: ${lastOutput.trim().split('\n').at(-1)}`);
        await sleep(50);
        signal?.throwIfAborted();
      }
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** Distinct loopback ports that were free a moment ago, from below the range that outgoing connections take. */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const port = randomInt(12_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      ports.add(port);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
  return [...ports];
}
