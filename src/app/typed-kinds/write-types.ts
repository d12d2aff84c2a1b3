import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { InputError } from '../../streams/index.ts';
import { fromFile, nameOfFile, oneLine } from '../manifest-files.ts';
import { readCrds, type Crd } from './crds.ts';
import { moduleFor } from './module.ts';

/** Writes nothing unless every file can be read. */
export async function writeTypes(files: readonly string[], output: string | undefined): Promise<void> {
  if (output !== undefined && files.some((file) => resolve(file) === resolve(output)))
    throw new InputError(`--output would overwrite the input ${output}`);
  const crds: Crd[] = [];
  const notes: string[] = [];
  for (const file of new Set(files)) {
    const { found, others } = await fromFile(file, readCrds);
    crds.push(...found);
    if (others.length > 0) notes.push(`${nameOfFile(file)}: passed over ${others.join(', ')}`);
  }
  if (crds.length === 0)
    throw new InputError(oneLine(['found no CustomResourceDefinition', ...notes].join('; ')));

  const module = moduleFor(crds);
  if (output === undefined || output === '-') console.log(module.text);
  else await writeFile(output, `${module.text}\n`);
  for (const note of [...notes, ...module.notes]) console.error(oneLine(`note: ${note}`));
}
