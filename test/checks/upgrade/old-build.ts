import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { extractFirstRelease, FIRST_RELEASE } from '../../support/first-release.ts';

const run = promisify(execFile);

/** The command and the chart of release 0.1.0, built with its own lock file. The first call fills a cache. */
export async function oldBuild() {
  const folder = join(
    process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
    'kube-weir',
    `weir-${FIRST_RELEASE}`,
  );
  const build = { script: join(folder, 'dist/bin/weir.js'), chart: join(folder, 'deploy/chart') };
  if (existsSync(folder)) return build;

  await mkdir(dirname(folder), { recursive: true });
  const cwd = await mkdtemp(`${folder}-`);
  try {
    extractFirstRelease(cwd);
    await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--prefer-offline'], { cwd });
    await run(process.execPath, ['scripts/bundle.ts'], { cwd });
    await rm(join(cwd, 'node_modules'), { recursive: true });
    // The cache gets a whole build or none, and another run may have been first.
    await rename(cwd, folder).catch((error) => existsSync(folder) || Promise.reject(error));
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
  return build;
}
