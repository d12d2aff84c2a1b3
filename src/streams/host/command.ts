import { Command } from 'commander';
import { dump } from 'js-yaml';
import { httpApi } from '../api/http-api.ts';
import { loadKubeConfig } from '../api/kubeconfig.ts';
import { asError } from '../errors.ts';
import { createCluster, type Cluster } from '../watch/cluster.ts';
import { crdsOf, installCrd } from './crds.ts';
import { addFlags, withTwoDashes } from './flags.ts';
import { addWhyCommand } from './inspect/why.ts';
import { crdFamilies, type Program } from './program.ts';
import { runFlags, runProgram } from './run.ts';

const EXIT_GRACE_MS = 1000;

/** The `run`, `crds` and `why` commands of a program. Add your own, then pass it to `main`. */
export function commandFor(program: Program): Command {
  const root = new Command(program.name);
  addRunFlags(root.command('run'), program)
    .description(`run the reconcilers that the ${program.config.kind} turns on`)
    .action(async (flags: object) => {
      const signalled = untilSignalled();
      const running = await runProgram(program, flags);
      await signalled;
      await running.stop();
      exitSoon();
    });

  const crds = root.command('crds').description('print or install CustomResourceDefinitions');
  const families = `any of ${[...crdFamilies(program).keys()].join(', ')}`;
  crds
    .command('print')
    .description('write them as YAML')
    .argument('[families...]', families, ['config'])
    .action((names: string[]) => {
      process.stdout.write(
        crdsOf(program, names)
          .map((crd) => dump(crd, { noRefs: true, skipInvalid: true }))
          .join('---\n'),
      );
    });
  addFlags(crds.command('install'), runFlags.pick({ kubeconfig: true }))
    .description('create or update them, leaving alone any that something else installed')
    .argument('[families...]', families, ['config'])
    .action((names: string[], { kubeconfig }: { kubeconfig?: string }) =>
      withCluster(kubeconfig, async (cluster) => {
        for (const crd of crdsOf(program, names))
          console.log(`${crd.metadata.name} ${await installCrd(cluster, crd)}`);
      }),
    );
  addWhyCommand(root);
  return root;
}

/** Adds the flags of `run`, those of the program's reconcilers too, to a command of your own. */
export function addRunFlags(command: Command, { reconcilers }: Program): Command {
  addFlags(command, runFlags);
  for (const { flags } of reconcilers) if (flags) addFlags(command, flags);
  return command;
}

/** Connects for the length of one command. */
export async function withCluster<T>(
  kubeconfig: string | undefined,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const config = loadKubeConfig(kubeconfig);
  const api = httpApi(() => config);
  try {
    return await use(createCluster(api));
  } finally {
    api.close();
  }
}

/** Resolves on the first signal to end. Later ones are ignored, as npm and the terminal each send their own. */
export function untilSignalled(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => resolve());
  });
}

/**
 * Runs a command on the process's arguments. A failure is one line, and exit code 1. After that, or after `run` has
 * shut down, the process exits within a second, whatever is still open.
 *
 * @example
 * ```ts
 * import { commandFor, main, type Program } from 'kube-weir';
 *
 * declare const program: Program;
 * await main(commandFor(program));
 * ```
 */
export async function main(command: Command): Promise<void> {
  try {
    await command.parseAsync(withTwoDashes(process.argv.slice(2)), { from: 'user' });
  } catch (error) {
    console.error(`${command.name()}: ${asError(error).message}`);
    process.exitCode = 1;
    exitSoon();
  }
}

/** A timer or a socket that a reconciler left open must not keep the process alive. Code after `main` still runs. */
function exitSoon(): void {
  setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
}
