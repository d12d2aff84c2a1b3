import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { Command } from 'commander';

/** The build copies the greeter example to this folder beside the command. */
const TEMPLATE = new URL('template', import.meta.url);
const NAMED_FILES = ['package.json', 'README.md', 'src/program.ts'];
/** Leaves room for the suffixes in the names of its Service, Lease and namespace. */
const LONGEST_NAME = 40;

export function addInitCommand(root: Command): void {
  root
    .command('init')
    .description('write a new operator project, with a controller, tests and a Dockerfile')
    .argument('<folder>', 'new or empty; its name becomes that of the operator')
    .action(async (folder: string) => {
      const name = await writeProject(resolve(folder));
      console.log(
        `Wrote the operator ${name}. In ${folder}, run npm install with Weir's tarball, then npm test.`,
      );
    });
}

async function writeProject(folder: string): Promise<string> {
  const name = basename(folder)
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-')
    .replace(/^[^a-z]+/, '')
    .slice(0, LONGEST_NAME)
    .replace(/-$/, '');
  if (!name) throw new Error(`the folder's name becomes the operator's, so it needs a letter from a to z`);
  await mkdir(folder, { recursive: true });
  const [present] = (await readdir(folder)).filter((file) => file !== '.git' && !file.endsWith('.tgz'));
  if (present) throw new Error(`${folder} is not empty: it has ${present}`);

  await cp(TEMPLATE, folder, { recursive: true });
  // npm leaves a file of this name out of a package.
  await writeFile(join(folder, '.gitignore'), 'node_modules\ndist\n');
  for (const file of NAMED_FILES.map((each) => join(folder, each)))
    await writeFile(file, (await readFile(file, 'utf8')).replaceAll('greeter', name));
  return name;
}
