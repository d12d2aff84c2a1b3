// Writes src/kinds/generated from a real API server's discovery and OpenAPI. With --check, fails if it has drifted.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../src/testing/index.ts';
import { driftFrom, FOLDER, generatedFiles } from './kinds-files.ts';

const plane = await startControlPlane();
const files = await generatedFiles(plane.cluster.api).finally(() => plane.stop());

if (process.argv.includes('--check')) {
  for (const path of driftFrom(files)) {
    console.error(`src/kinds/generated/${path} is out of date: run npm run generate:kinds`);
    process.exitCode = 1;
  }
} else {
  await rm(FOLDER, { recursive: true, force: true });
  for (const [path, text] of files) {
    await mkdir(dirname(join(FOLDER, path)), { recursive: true });
    await writeFile(join(FOLDER, path), text);
  }
}
