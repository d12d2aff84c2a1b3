import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventually } from '../support/eventually.ts';
import { describeWith } from '../support/suite.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const MINUTES = 60_000;

// Both sources hold the last commit, not the working tree.
describeWith(['git', 'npm'], 'the package, outside the checkout', () => {
  let folder, sources;
  const run = async (command, args, options) =>
    promisify(execFile)(command, args, { maxBuffer: 1e8, ...options }).catch((error) =>
      Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
    );

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'weir-package-'));
    const clone = join(folder, 'clone');
    await run('git', ['clone', '--quiet', ROOT, clone]);
    await run('npm', ['ci', '--ignore-scripts'], { cwd: clone });
    await run('npm', ['pack', '--pack-destination', folder], { cwd: clone });
    sources = {
      tarball: join(
        folder,
        (await readdir(folder)).find((name) => name.endsWith('.tgz')),
      ),
      git: `git+${pathToFileURL(clone)}`,
    };
  }, 10 * MINUTES);
  afterAll(() => rm(folder, { recursive: true, force: true }));

  test.each(['tarball', 'git'])(
    'from a %s, the example compiles and passes its tests, and weir dev runs',
    async (source) => {
      const cwd = join(folder, source);
      const options = { cwd };
      await cp(join(folder, 'clone/examples/greeter'), cwd, { recursive: true });
      await run('npm', ['install', sources[source]], options);

      await run('npm', ['run', 'build'], options);
      expect((await run('node', ['dist/main.js', 'crds', 'print', 'greeter'], options)).stdout).toContain(
        'guests.example.com',
      );
      expect((await run('npm', ['test'], options)).stderr).toContain('2 passed, 2 total');
      // Not installed, so the library cannot have loaded one.
      expect(
        (await readdir(join(cwd, 'node_modules'))).filter((name) => /^@(aws-sdk|azure)$/.test(name)),
      ).toEqual([]);

      const dev = spawn('node_modules/.bin/weir', ['dev', '--debug-address=127.0.0.1:0'], {
        ...options,
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      const closed = once(dev, 'close');
      let output = '';
      dev.stderr.on('data', (chunk) => (output += chunk));
      await eventually(
        async () => (await fetch(/Metrics: +(\S+)metrics/.exec(output)[1] + 'readyz')).ok,
      ).finally(() => dev.kill('SIGINT'));
      expect((await closed)[0]).toBe(0);
    },
    10 * MINUTES,
  );
});
