import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { asError, InputError, isJsonObject, parseYamlDocuments } from '../streams/index.ts';

export const nameOfFile = (file: string): string => (file === '-' ? 'standard input' : file);

/** Reads a file, or standard input for `-`. A failure, of `use` too, is one line that names it. */
export async function fromFile<T>(file: string, use: (text: string) => T): Promise<T> {
  try {
    return use(textOf(await (file === '-' ? buffer(process.stdin) : readFile(file))));
  } catch (error) {
    throw new InputError(oneLine(`${nameOfFile(file)}: ${asError(error).message}`));
  }
}

function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError('is not UTF-8 text: save it as UTF-8');
  }
}

/** The objects in a YAML or JSON text, with those of its Lists. */
export const objectsIn = (text: string): unknown[] => parseYamlDocuments(text).flatMap(itemsOf);

function itemsOf(document: unknown): unknown[] {
  if (Array.isArray(document)) return document.flatMap(itemsOf);
  if (!isJsonObject(document) || !Array.isArray(document.items)) return [document];
  const { apiVersion, kind, items } = document;
  if (kind === 'List') return itemsOf(items);
  // The API server leaves the kind out of its own lists' items.
  return typeof kind === 'string' && kind.endsWith('List')
    ? items.map((item: object) => ({ apiVersion, kind: kind.slice(0, -'List'.length), ...item }))
    : [document];
}

/** YAML errors go on to quote the file, and users' text must not steer the terminal. */
export function oneLine(message: string): string {
  return message.replace(/\n.*/s, '').replace(/\p{Cc}/gu, '\uFFFD');
}
