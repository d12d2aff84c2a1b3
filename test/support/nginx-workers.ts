import { readdir, readFile } from 'node:fs/promises';
import { eventually } from './eventually.ts';

const read = (pid, file) => readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');

/** How many NGINX workers below a process take connections. */
async function acceptingWorkers(weirPid) {
  const parentOf = async (pid) => Number((await read(pid, 'stat')).split(') ').at(-1).split(' ')[1]);
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  const found = await Promise.all(
    pids.map(
      async (pid) =>
        /^nginx: worker process(?! is)/.test(await read(pid, 'cmdline')) &&
        (await parentOf(await parentOf(pid))) === weirPid,
    ),
  );
  return found.filter(Boolean).length;
}

/** For a moment after a reload, workers of both configurations take connections. The result waits for its end. */
export function reloadWaiter() {
  let usual = Infinity;
  return (weirPid) =>
    eventually(async () => {
      const count = await acceptingWorkers(weirPid);
      if (count > 0) usual = Math.min(usual, count);
      return count <= usual;
    });
}
