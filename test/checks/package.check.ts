import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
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

  async function installAndTest(cwd, source) {
    await run('npm', ['install', '--no-audit', '--prefer-offline', sources[source]], { cwd });
    await run('npm', ['run', 'build'], { cwd });
    const { stderr } = await run('npm', ['test'], { cwd });
    expect(stderr).toMatch(/Test Suites: (\d) passed, \1 total/);
    expect(stderr).toContain('PASS test/e2e.test.ts');
  }

  test('the tarball has the live page, and an SBOM and licence notices for what is bundled', async () => {
    const file = async (path) => (await run('tar', ['-xOf', sources.tarball, `package/dist/${path}`])).stdout;
    const { components } = JSON.parse(await file('bin/sbom.cdx.json'));
    const notices = await file('bin/THIRD-PARTY-NOTICES.txt');
    expect(components.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['@aws-sdk/client-ec2', '@azure/identity', 'preact', 'rxjs']),
    );
    expect(components.filter(({ name, version }) => !notices.includes(`\n${name} ${version} (`))).toEqual([]);
    expect(await file('page.js')).toContain('<!doctype html>');
  });

  test.each([
    ['greeter', 'git'],
    ['web-app', 'tarball'],
    ['scheduled-job', 'tarball'],
  ])(
    'the example %s, with Weir from a %s, compiles and passes its tests',
    async (example, source) => {
      const cwd = join(folder, example);
      await cp(join(folder, 'clone/examples', example), cwd, { recursive: true });
      await installAndTest(cwd, source);
      // Not installed, so the library cannot have loaded one.
      expect(
        (await readdir(join(cwd, 'node_modules'))).filter((name) => /^@(aws-sdk|azure)$/.test(name)),
      ).toEqual([]);
    },
    10 * MINUTES,
  );

  test(
    "weir init writes a project that passes its tests with the tutorial's code, and runs as its image would",
    async () => {
      const cwd = join(folder, 'hotel');
      await run('npx', ['--yes', '--package', sources.tarball, 'weir', 'init', cwd], {
        cwd: folder,
      });
      const tutorial = await readFile(join(folder, 'clone/docs/tutorial.md'), 'utf8');
      const [program, booking] = tutorial.matchAll(/```ts\n(.*?)```/gs).map(([, code]) => code);
      await writeFile(join(cwd, 'src/program.ts'), program);
      await writeFile(join(cwd, 'test/booking.test.ts'), booking);
      await installAndTest(cwd, 'tarball');

      await run('npm', ['prune', '--omit=dev', '--ignore-scripts', '--offline'], { cwd });
      for (const command of ['src/main.ts', 'node_modules/.bin/weir']) {
        const dev = spawn('node', [command, 'dev', '--debug-address=127.0.0.1:0'], {
          cwd,
          stdio: ['ignore', 'ignore', 'pipe'],
        });
        const closed = once(dev, 'close');
        let output = '';
        dev.stderr.on('data', (chunk) => (output += chunk));
        await eventually(
          async () =>
            (await fetch(/Metrics: +(\S+)metrics/.exec(output)[1] + 'readyz')).ok &&
            (await fetch(/Live page: +(\S+)/.exec(output)[1])).ok,
        ).finally(() => dev.kill('SIGINT'));
        expect((await closed)[0]).toBe(0);
      }
    },
    10 * MINUTES,
  );
});
