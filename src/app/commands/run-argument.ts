import type { Command } from 'commander';
import { firstValueFrom } from 'rxjs';
import {
  clusterKinds,
  namespacedKinds,
  type KindSet,
  type Run,
} from '../../reconcilers/rollout/model/kinds.ts';
import { addFlags, keyFor, nameFromKey, runFlags, type Cluster } from '../../streams/index.ts';

export interface RunOptions {
  readonly kubeconfig?: string;
  readonly namespace?: string;
}

/** Adds a command whose argument is one staged run. */
export function addRunCommand(root: Command, name: string): Command {
  return addFlags(root.command(name), runFlags.pick({ kubeconfig: true }))
    .argument('<run>', 'a ClusterStagedUpdateRun, or NAMESPACE/NAME for a StagedUpdateRun')
    .option('-n, --namespace <name>', 'the namespace of a StagedUpdateRun');
}

export async function findRun(
  cluster: Cluster,
  argument: string,
  options: RunOptions,
): Promise<{ kinds: KindSet; run: Run }> {
  const { name, namespace = options.namespace?.trim() } = nameFromKey(argument.trim());
  if (options.namespace && options.namespace.trim() !== namespace)
    throw new Error(`${argument} is not in the namespace ${options.namespace}: give only one of the two`);
  const kinds = namespace ? namespacedKinds : clusterKinds;
  const run = await firstValueFrom(cluster.get(kinds.Run, { name, namespace }));
  if (run) return { kinds, run };
  const hint = namespace ? '' : ': for a StagedUpdateRun, pass --namespace';
  throw new Error(`there is no ${kinds.Run.kind} called ${keyFor({ name, namespace })}${hint}`);
}
