import { readFile, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { asError, InputError } from '../../streams/index.ts';
import { readCrds, type Crd } from './crds.ts';
import { moduleFor } from './module.ts';

/** Writes nothing unless every file can be read. */
export async function writeTypes(files: readonly string[], output: string | undefined): Promise<void> {
  if (output !== undefined && files.some((file) => resolve(file) === resolve(output)))
    throw new InputError(`--output would overwrite the input ${output}`);
  const crds: Crd[] = [];
  const notes: string[] = [];
  for (const file of new Set(files)) {
    const source = file === '-' ? 'standard input' : file;
    try {
      const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file));
      const { found, others } = readCrds(textOf(bytes));
      crds.push(...found);
      if (others.length > 0) notes.push(`${source}: passed over ${others.join(', ')}`);
    } catch (error) {
      throw new InputError(oneLine(`${source}: ${asError(error).message}`));
    }
  }
  if (crds.length === 0)
    throw new InputError(oneLine(['found no CustomResourceDefinition', ...notes].join('; ')));

  const module = moduleFor(crds);
  if (output === undefined || output === '-') console.log(module.text);
  else await writeFile(output, `${module.text}\n`);
  for (const note of [...notes, ...module.notes]) console.error(oneLine(`note: ${note}`));
}

function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError('is not UTF-8 text: save it as UTF-8');
  }
}

/** YAML errors go on to quote the file, and users' text must not steer the terminal. */
function oneLine(message: string): string {
  return message.replace(/\n.*/s, '').replace(/\p{Cc}/gu, '\uFFFD');
}
