import { readFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { YAMLException } from 'js-yaml';
import * as z from 'zod';
import { asError } from '../errors.ts';
import { parse } from '../objects/parse.ts';
import { parseYamlDocuments } from '../objects/yaml.ts';

/** Null and an empty text mean absent, as they do to Go. */
const optional = <T>(schema: z.ZodType<T>): z.ZodOptional<z.ZodType<T | undefined>> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional()).optional();

/** Paths are relative to the file that holds them. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the types below derive from it
function schemaIn(folder: string) {
  const string = z.coerce.string();
  const text = optional(string);
  const path = optional(string.transform((written) => resolve(folder, written)));
  const cluster = z.object({
    server: text,
    'certificate-authority': path,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': optional(z.boolean()),
    'tls-server-name': text,
    'proxy-url': text,
    extensions: optional(z.array(z.object({ name: string, extension: z.unknown() }))),
  });
  const exec = z.object({
    apiVersion: text,
    // A bare name is looked up on the PATH.
    command: z.string().transform((written) => (written.includes(sep) ? resolve(folder, written) : written)),
    args: optional(z.array(string)),
    env: optional(z.array(z.object({ name: string, value: string }))),
    provideClusterInfo: optional(z.boolean()),
  });
  const user = z.object({
    token: text,
    tokenFile: path,
    'token-file': path,
    'client-certificate': path,
    'client-certificate-data': text,
    'client-key': path,
    'client-key-data': text,
    username: text,
    password: text,
    exec: optional(exec),
    'auth-provider': z.unknown().optional(),
    as: text,
    'as-uid': text,
    'as-groups': optional(z.array(string)),
    'as-user-extra': optional(z.record(z.string(), z.array(string))),
  });
  const context = z.object({ cluster: text, user: text, namespace: text });
  return z.object({
    'current-context': text,
    clusters: optional(z.array(z.object({ name: string, cluster: optional(cluster) }))),
    users: optional(z.array(z.object({ name: string, user: optional(user) }))),
    contexts: optional(z.array(z.object({ name: string, context: optional(context) }))),
  });
}

type File = z.output<ReturnType<typeof schemaIn>>;
export type ClusterEntry = NonNullable<NonNullable<File['clusters']>[number]['cluster']>;
export type UserEntry = NonNullable<NonNullable<File['users']>[number]['user']>;
type ContextEntry = NonNullable<NonNullable<File['contexts']>[number]['context']>;

export interface MergedKubeconfig {
  readonly currentContext: string;
  readonly clusters: ReadonlyMap<string, ClusterEntry>;
  readonly users: ReadonlyMap<string, UserEntry>;
  readonly contexts: ReadonlyMap<string, ContextEntry>;
}

/** The first file that sets a name wins. Undefined if none of them sets anything. */
export function mergeKubeconfigFiles(paths: readonly string[]): MergedKubeconfig | undefined {
  // Last file first, as a Map keeps the last entry of a name.
  const files = paths.map(readKubeconfigFile).reverse();
  const merged = {
    currentContext: files.findLast((file) => file['current-context'])?.['current-context'] ?? '',
    clusters: new Map(
      files.flatMap(({ clusters = [] }) => clusters.map(({ name, cluster = {} }) => [name, cluster])),
    ),
    users: new Map(files.flatMap(({ users = [] }) => users.map(({ name, user = {} }) => [name, user]))),
    contexts: new Map(
      files.flatMap(({ contexts = [] }) => contexts.map(({ name, context = {} }) => [name, context])),
    ),
  };
  return merged.currentContext || merged.clusters.size + merged.contexts.size > 0 ? merged : undefined;
}

function readKubeconfigFile(path: string): File {
  const text = readFileSync(path, 'utf8');
  try {
    return parse(schemaIn(dirname(path)), parseYamlDocuments(text)[0] ?? {});
  } catch (error) {
    // A YAML error goes on to quote the file, credentials included.
    const why =
      error instanceof YAMLException
        ? `not valid YAML at line ${(error.mark?.line ?? 0) + 1}`
        : asError(error).message;
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`${path}: ${why}`);
  }
}
