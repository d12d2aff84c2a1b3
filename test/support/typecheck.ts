import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const inRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** What strict `tsc` says of a user's files, given as text by name. Empty if they pass. */
export async function typeErrors(files) {
  const folder = await mkdtemp(join(tmpdir(), 'weir-types-'));
  const paths = {
    'kube-weir': [inRoot('src/streams/index.ts')],
    'kube-weir/kinds': [inRoot('src/kinds/index.ts')],
    zod: [inRoot('node_modules/zod/index.d.ts')],
  };
  const config = {
    extends: inRoot('tsconfig.json'),
    compilerOptions: { paths, typeRoots: [inRoot('node_modules/@types')] },
    include: ['*.ts'],
  };
  const all = { ...files, 'tsconfig.json': JSON.stringify(config), 'package.json': '{"type":"module"}' };
  try {
    for (const [name, text] of Object.entries(all)) await writeFile(join(folder, name), text);
    return await new Promise((resolve) =>
      execFile(inRoot('node_modules/.bin/tsc'), ['-p', folder], (error, stdout) =>
        resolve(error ? stdout || error.message : ''),
      ),
    );
  } finally {
    await rm(folder, { recursive: true });
  }
}
