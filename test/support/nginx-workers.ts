import { readdir, readFile } from 'node:fs/promises';
import { eventually } from './eventually.ts';

/** The tests set this, so that they know how many workers one configuration has. */
export const WORKERS = 2;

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

/** For a moment after a reload, workers of both configurations take connections. This waits for the old ones to stop. */
export const reloaded = (weirPid) => eventually(async () => (await acceptingWorkers(weirPid)) <= WORKERS);
