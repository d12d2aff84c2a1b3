import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

/** EndpointSlices refuse loopback addresses, so a whole trial runs in a network namespace with no way out. */
export async function inNamespace(name, options) {
  const trial = fileURLToPath(new URL(`${name}.ts`, import.meta.url));
  const child = spawn('unshare', ['-rn', process.execPath, trial, JSON.stringify(options)], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  let result;
  child.on('message', (message) => (result = message));
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`${name} ended with ${code}`);
  return result;
}

/** For a trial to call first. Every address in 10.0.0.0/8 becomes one of the namespace's own. Returns its options. */
export function enterTrial() {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
  execFileSync('ip', ['-batch', '-'], { input: 'link set lo up\naddress add 10.0.0.1/8 dev lo' });
  return JSON.parse(process.argv[2]);
}

export const podAt = (index) => `10.1.${index >> 7}.${(index & 127) + 1}`;
