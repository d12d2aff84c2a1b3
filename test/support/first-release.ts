import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const cwd = fileURLToPath(new URL('../..', import.meta.url));

/** The commit of release 0.1.0. */
export const FIRST_RELEASE = 'fdc3fc4';

/** False in a shallow clone, and without git. */
export const hasFirstRelease = () =>
  spawnSync('git', ['cat-file', '-e', `${FIRST_RELEASE}^{commit}`], { cwd }).status === 0;

/** Writes these paths of that commit, or all of it, into a folder. */
export function extractFirstRelease(folder, ...paths) {
  const input = execFileSync('git', ['archive', FIRST_RELEASE, ...paths], { cwd, maxBuffer: 1e8 });
  execFileSync('tar', ['-x', '-C', folder], { input });
}
