import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { eventually } from './eventually.ts';

export const WEIR = fileURLToPath(new URL('../../dist/bin/weir.js', import.meta.url));
const PROBE = new URL('memory-probe.js', import.meta.url).href;

/** Nothing of the developer's own clusters or clouds reaches a process under test. */
export function cleanEnv(env = {}) {
  const { PATH, TMPDIR } = process.env;
  return { PATH, TMPDIR, HOME: '/nonexistent', AWS_EC2_METADATA_DISABLED: 'true', ...env };
}

/** Runs a command of the built `weir` to its end. */
export function runWeir(args, env = {}, script = WEIR) {
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      [script, ...args],
      { env: cleanEnv(env), timeout: 60_000, maxBuffer: 1e8 },
      (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** Starts the built `weir run`, and resolves once it serves HTTP. */
export async function spawnWeir(args, env = {}, nodeArgs = [], script = WEIR) {
  const child = spawn(
    process.execPath,
    [
      '--expose-gc',
      '--import',
      PROBE,
      ...nodeArgs,
      script,
      'run',
      '--http-address',
      '127.0.0.1:0',
      '--debug-address',
      '127.0.0.1:0',
      ...args,
    ],
    {
      env: cleanEnv(env),
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    },
  );
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal);
  const logs = [];
  let output = '';
  const started = new Promise((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        output += `${line}\n`;
        if (process.env.WEIR_TEST_LOGS) process.stderr.write(`[weir ${child.pid}] ${line}\n`);
        if (line.startsWith('{')) logs.push(JSON.parse(line));
        if (logs.at(-1)?.msg === 'started') resolve(logs.at(-1));
      });
    }
    exited.then(() => reject(new Error(`weir ended before it started:\n${output}`)));
  });
  const { url, debugUrl } = await started;

  // A process that was paused closes its idle connections as it resumes, which would fail a request on one.
  const get = (address) => fetch(address, { headers: { connection: 'close' } });

  const weir = {
    pid: child.pid,
    url,
    debugUrl,
    logs,
    exited,
    output: () => output,
    signal: (name) => child.kill(name),
    /** Returns the exit code, or the signal that killed it. */
    stop: (name = 'SIGTERM') => (child.kill('SIGCONT'), child.kill(name), exited),
    status: async (path) => {
      const response = await get(url + path);
      await response.text();
      return response.status;
    },
    ready: () => eventually(async () => (await weir.status('/readyz')) === 200),
    /** The sum of a metric's series that have these labels. */
    async metric(name, labels = {}) {
      const lines = (await (await get(`${url}/metrics`)).text()).split('\n');
      return lines
        .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
        .filter((line) =>
          Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)),
        )
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
    /** What its live page shows as failing. */
    failures: async () => (await (await get(`${debugUrl}/timeline`)).json()).failures,
    reconciles: (controller) => weir.metric('controller_runtime_reconcile_total', { controller }),
    isLeader: async () => (await weir.metric('leader_election_master_status')) === 1,
    /** Waits until it is ready and leading, and its queues have been empty and still for `stillMs`. */
    async settled(stillMs = 300) {
      await weir.ready();
      await eventually(weir.isLeader);
      let before;
      const isStill = async () => {
        const busy =
          (await weir.metric('workqueue_depth')) + (await weir.metric('controller_runtime_active_workers'));
        const [last, now] = [before, await weir.metric('workqueue_adds_total')];
        before = busy === 0 ? now : undefined;
        return busy === 0 && last === now;
      };
      await eventually(isStill, { everyMs: stillMs, timeoutMs: 110_000 });
    },
    /** After a garbage collection: `heapUsed`, `rss`, `peakRss`, `cpuMs`, `timers` and `sockets`. */
    async memory() {
      child.send('memory');
      return (await once(child, 'message'))[0];
    },
  };
  return weir;
}
