import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { firstValueFrom } from 'rxjs';
import type { Api } from '../src/streams/index.ts';
import { kindModules, stableKinds } from './kinds-groups.ts';
import { schemaFiles } from './kinds-schemas.ts';

export const FOLDER = fileURLToPath(new URL('../src/kinds/generated', import.meta.url));

/** What the folder should hold, by path, for a server that has no CRDs. */
export async function generatedFiles(api: Api): Promise<Map<string, string>> {
  const { major, minor } = await firstValueFrom(api.read<{ major: string; minor: string }>('/version'));
  const header = `// Generated from Kubernetes ${major}.${minor} by \`npm run generate:kinds\`.\n`;
  const files = [...kindModules(await stableKinds(api)), ...(await schemaFiles(api))];
  return new Map(files.map(([path, text]) => [path, path.endsWith('.ts') ? header + text : text]));
}

/** The paths that are missing from the folder, differ there, or should not be there. */
export function driftFrom(wanted: ReadonlyMap<string, string>): string[] {
  const found = new Map(
    readdirSync(FOLDER, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .map((path) => [relative(FOLDER, path), readFileSync(path, 'utf8')]),
  );
  return [...new Set([...wanted.keys(), ...found.keys()])].filter(
    (path) => wanted.get(path) !== found.get(path),
  );
}
