import type { Command } from 'commander';
import { distinctUntilChanged, ignoreElements, lastValueFrom, map, merge, takeWhile, tap } from 'rxjs';
import { finalConditionOf, isFinished } from '../../reconcilers/rollout/model/conditions.ts';
import type { KindSet, Run } from '../../reconcilers/rollout/model/kinds.ts';
import { describeRun } from '../../reconcilers/rollout/run/describe.ts';
import { isTransient, keyOf, withCluster, type Cluster } from '../../streams/index.ts';
import { addRunCommand, findRun, type RunOptions } from './run-argument.ts';

export function addStatusCommand(root: Command): void {
  addRunCommand(root, 'status')
    .description('show the stages and clusters of a staged run, and what it waits for')
    .option('-w, --watch', 'show each change until the run ends, and exit with 1 if it failed')
    .action((argument: string, options: RunOptions & { watch?: boolean }) =>
      withCluster(options.kubeconfig, async (cluster) => {
        const { kinds, run } = await findRun(cluster, argument, options);
        if (!options.watch) console.log(describeRun(run));
        else if (finalConditionOf(await watchUntilFinished(cluster, kinds, run))?.status !== 'True')
          process.exitCode = 1;
      }),
    );
}

function watchUntilFinished(cluster: Cluster, kinds: KindSet, run: Run): Promise<Run> {
  const { name, namespace, uid } = run.metadata;
  const runs = cluster.watch(kinds.Run, { name, namespace });
  const problems$ = runs.state$.pipe(
    tap(({ problem }) => {
      if (problem && !isTransient(problem)) throw problem;
      if (problem) console.error(problem.message);
    }),
    ignoreElements(),
  );
  return lastValueFrom(
    merge(runs.object$(keyOf(run)), problems$).pipe(
      map((latest) => {
        if (!latest || latest.metadata.uid !== uid) throw new Error(`${keyOf(run)} was deleted`);
        return latest;
      }),
      takeWhile((latest) => !isFinished(latest), true),
      distinctUntilChanged((a, b) => describeRun(a) === describeRun(b)),
      tap((latest) => console.log(`${describeRun(latest)}\n`)),
    ),
  );
}
