import { Command } from 'commander';
import { dump } from 'js-yaml';
import * as z from 'zod';
import { httpApi } from '../api/http-api.ts';
import { loadKubeConfig } from '../api/kubeconfig.ts';
import { asError } from '../errors.ts';
import type { CustomResourceDefinition } from '../objects/builtin-kinds.ts';
import { resourceOf } from '../objects/kind.ts';
import { namespaceNameSchema, objectNameSchema } from '../objects/names.ts';
import { parse } from '../objects/parse.ts';
import { createCluster, type Cluster } from '../watch/cluster.ts';
import { crdsOf, installCrd, releaseCrd } from './crds.ts';
import { addFlags, switchFlag, withTwoDashes } from './flags.ts';
import { addWhyCommand } from './inspect/why.ts';
import { configKindOf, webhooksOf, type Program } from './program.ts';
import { runFlags, runProgram, webhookFlags } from './run.ts';

const EXIT_GRACE_MS = 1000;
/** The API server takes the field manager of a command's writes from it. */
const USER_AGENT = 'weir';

const placeFlags = z.object({
  namespace: namespaceNameSchema
    .optional()
    .meta({ value: 'name', description: 'where the program runs (default: COMMAND-system)' }),
  namespaced: switchFlag('it handles only that namespace, with a Role'),
});

const manifestFlags = placeFlags.extend({
  image: z
    .string('is needed: pass --image IMAGE')
    .trim()
    .regex(/^\S+$/, 'must be an image name')
    .meta({ value: 'image', description: 'the image to run' }),
  webhookCertSecret: objectNameSchema.optional().meta({
    value: 'name',
    description: 'a TLS Secret to mount for the webhooks, in place of an issued certificate',
  }),
});

/** The `run`, `dev`, `crds`, `manifests` and `why` commands of a program. Add your own, then pass it to `main`. */
export function commandFor(program: Program): Command {
  const root = new Command(program.name);
  if (program.version) root.version(program.version);
  addRunFlags(root.command('run'), program)
    .description(
      program.config ? `run the reconcilers that the ${program.config.kind} turns on` : 'run the reconcilers',
    )
    .action(async (flags: object) => {
      const signalled = untilSignalled();
      const running = await runProgram(program, flags);
      await signalled;
      await running.stop();
      exitSoon();
    });
  addRunFlags(root.command('dev'), program)
    .description('run on a throwaway etcd and kube-apiserver, until Ctrl-C')
    .action(async (flags: object) => {
      const signalled = untilSignalled();
      await (await import('./dev.ts')).runOnThrowawayCluster(program, flags, signalled);
      exitSoon();
    });
  addCrdsCommand(root, program);
  addFlags(root.command('manifests'), manifestFlags)
    .description('print all that it needs to run in a cluster')
    .action(async (rawFlags: object) => {
      const { namespace = `${program.name}-system`, ...flags } = parse(manifestFlags, rawFlags);
      printYaml((await import('./manifests.ts')).manifestsOf(program, { ...flags, namespace }));
      if (program.config)
        console.error(`Nothing runs until a ${program.config.kind} named default has a section.`);
    });
  addWhyCommand(root, program);
  return root;
}

function addCrdsCommand(root: Command, program: Program): void {
  const crds = root.command('crds').description('print or install CustomResourceDefinitions');
  const known = [
    ...(program.config ? ['config'] : []),
    ...new Set(program.reconcilers.flatMap(({ crds }) => crds?.family ?? [])),
  ];
  const families = [
    '[families...]',
    `any of ${known.join(', ')}`,
    program.config ? ['config'] : known,
  ] as const;
  const chosen = (names: string[], rawFlags: object): CustomResourceDefinition[] => {
    const { namespace, namespaced } = parse(placeFlags, rawFlags);
    return crdsOf(program, names, { namespace, isNamespaced: namespaced });
  };
  addFlags(crds.command('print'), placeFlags)
    .description('write them as YAML')
    .argument(...families)
    .action((names: string[], flags: object) => printYaml(chosen(names, flags)));
  addFlags(crds.command('install'), placeFlags.extend(runFlags.pick({ kubeconfig: true }).shape))
    .description('create or update them, leaving alone any that something else installed')
    .argument(...families)
    .action((names: string[], flags: { kubeconfig?: string }) =>
      withCluster(flags.kubeconfig, async (cluster) => {
        for (const crd of chosen(names, flags)) {
          const { name } = crd.metadata;
          const result = await installCrd(cluster, crd);
          if (program.config && name === resourceOf(configKindOf(program)))
            await releaseCrd(cluster, name, USER_AGENT);
          console.log(`${name} ${result}`);
        }
      }),
    );
}

function printYaml(objects: readonly object[]): void {
  process.stdout.write(
    objects.map((object) => dump(object, { noRefs: true, skipInvalid: true })).join('---\n'),
  );
}

/** Adds the flags of `run`, those of the program's reconcilers and webhooks too, to a command of your own. */
export function addRunFlags(command: Command, program: Program): Command {
  const { admission, converted } = webhooksOf(program);
  addFlags(command, runFlags);
  if (admission.length + converted.length > 0) addFlags(command, webhookFlags);
  for (const { flags } of program.reconcilers) if (flags) addFlags(command, flags);
  return command;
}

/** Connects for the length of one command. */
export async function withCluster<T>(
  kubeconfig: string | undefined,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const config = loadKubeConfig(kubeconfig);
  const api = httpApi(() => config, USER_AGENT);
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
