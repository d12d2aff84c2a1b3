import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { asError } from '../errors.ts';

/** Programs that come together, and where to get them. */
export interface Toolset {
  /** Its folder in the cache. */
  readonly name: string;
  readonly programs: readonly string[];
  readonly condaPackages: readonly string[];
  /** The last resort: puts the programs into the given folder. */
  readonly download?: (bin: string, options: ObtainOptions) => Promise<void>;
}

export interface ObtainOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
  /** Default: standard error. */
  readonly progress?: (line: string) => void;
}

/** Looks in `KUBEBUILDER_ASSETS`, on the PATH, and among what `obtain` has cached for the toolset. */
export function findProgram(
  program: string,
  toolset?: Toolset,
  env: NodeJS.ProcessEnv = process.env,
): string | undefined {
  const cache = toolset && cacheFolder(toolset, env);
  const cached = cache && existsSync(join(cache, 'complete')) ? join(cache, 'bin') : undefined;
  const installed = [env.KUBEBUILDER_ASSETS, ...(env.PATH?.split(delimiter) ?? [])];
  return [...installed, cached].flatMap((folder) => (folder ? join(folder, program) : [])).find(isExecutable);
}

/** Makes sure that `findProgram` finds each program of a toolset, installing it into the cache if need be. */
export async function obtain(toolset: Toolset, options: ObtainOptions = {}): Promise<void> {
  const { env = process.env, signal, progress = console.error } = options;
  if (toolset.programs.every((program) => findProgram(program, toolset, env))) return;

  const folder = cacheFolder(toolset, env);
  const conda = ['micromamba', 'mamba', 'conda']
    .map((name) => findProgram(name, undefined, env))
    .find(Boolean);
  const sources = [
    conda && (() => condaInstall(conda, folder, toolset, { env, signal, progress })),
    toolset.download && (() => toolset.download?.(join(folder, 'bin'), { env, signal, progress })),
  ];
  const failures: string[] = [];
  for (const install of sources) {
    if (!install) continue;
    try {
      await rm(folder, { recursive: true, force: true });
      await install();
      const missing = toolset.programs.find((program) => !isExecutable(join(folder, 'bin', program)));
      if (missing) throw new Error(`${missing} was not in what was installed`);
      // Written last, so that an interrupted install is never taken for a whole one.
      return await writeFile(join(folder, 'complete'), '');
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      signal?.throwIfAborted();
      failures.push(asError(error).message);
    }
  }
  const causes = failures.length > 0 ? ` (${failures.join('; ')})` : '';
  throw new Error(
    `cannot get ${toolset.programs.join(' and ')}${causes}: add to the PATH, or install micromamba`,
  );
}

async function condaInstall(
  conda: string,
  folder: string,
  { condaPackages }: Toolset,
  { env, signal, progress }: ObtainOptions,
): Promise<void> {
  progress?.(`Installing ${condaPackages.join(', ')} from conda-forge into ${folder}`);
  const args = [
    'create',
    '--yes',
    '--prefix',
    folder,
    '--override-channels',
    '--channel',
    'conda-forge',
    ...condaPackages,
  ];
  // On a terminal it draws its own progress bars.
  const output = process.stderr.isTTY ? process.stderr : 'ignore';
  const [code] = (await once(
    spawn(conda, args, { env, signal, stdio: ['ignore', output, output] }),
    'exit',
  )) as [number];
  if (code !== 0) throw new Error(`${conda} exited with ${code}`);
}

function cacheFolder({ name }: Toolset, env: NodeJS.ProcessEnv): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-weir', name);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
