import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { findProgram } from '../../src/testing/index.ts';
import { cleanEnv } from '../../test/support/weir-process.ts';

export const BUILT = fileURLToPath(new URL('../../dist/bench/', import.meta.url));

/** What the kernel says of a process, so that every contender is measured alike. Linux only. */
export function usageOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const megabytes = (field) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;
  // Clock ticks, at a hundred a second.
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return {
    rssMb: megabytes('VmRSS'),
    peakRssMb: megabytes('VmHWM'),
    cpuMs: (Number(user) + Number(system)) * 10,
  };
}

/** The CPU time and proportional memory of a process with all its descendants. */
export function treeUsageOf(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  const pssMb = Number(/Pss:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]) / 1024;
  return children
    .map(treeUsageOf)
    .reduce((sum, each) => ({ cpuMs: sum.cpuMs + each.cpuMs, pssMb: sum.pssMb + each.pssMb }), {
      cpuMs: usageOf(pid).cpuMs,
      pssMb,
    });
}

/** Starts a contender, and resolves when it prints a line that matches `synced`. */
export async function launch(command, args, { env = {}, synced = /^synced$/ } = {}) {
  const startedAt = performance.now();
  const child = spawn(command, args, { env: cleanEnv(env), stdio: ['ignore', 'pipe', 'pipe'] });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const exited = once(child, 'close').finally(() => process.off('exit', kill));
  let output = '';
  child.stderr.on('data', (chunk) => (output = (output + chunk).slice(-2000)));
  await new Promise((resolve, reject) => {
    createInterface({ input: child.stdout }).on('line', (line) => synced.test(line) && resolve());
    exited.then(() => reject(new Error(`${command} ended early: ${output}`)));
  });
  return {
    pid: child.pid,
    startedAt,
    syncMs: performance.now() - startedAt,
    usage: () => usageOf(child.pid),
    stop: (signal = 'SIGTERM') => (child.kill(signal), exited),
  };
}

/** Builds the controller-runtime peer and returns its path, or says that it is skipped. */
export function buildGoPeer() {
  if (!findProgram('go')) return void console.log('SKIP controller-runtime (needs go)');
  const cwd = fileURLToPath(new URL('../peers/controller-runtime', import.meta.url));
  execFileSync('go', ['build', '-o', `${BUILT}controller-runtime`, '.'], { cwd, stdio: 'inherit' });
  return `${BUILT}controller-runtime`;
}
