import type { Command } from 'commander';
import { exhaustMap, filter, firstValueFrom, throwError, timeout, timer } from 'rxjs';
import type { ApprovalRequest } from '../../reconcilers/rollout/model/kinds.ts';
import { isForGate, isFromEarlierRun, withTrueCondition } from '../../reconcilers/rollout/run/approvals.ts';
import { pendingGate, summaryOf } from '../../reconcilers/rollout/run/describe.ts';
import { keyFor, withCluster, type Cluster } from '../../streams/index.ts';
import { addRunCommand, findRun, type RunOptions } from './run-argument.ts';

/** A run records that it has reached a gate a moment before it creates the request. */
const REQUEST_MS = 5000;

export function addApproveCommand(root: Command): void {
  addRunCommand(root, 'approve')
    .description('approve the gate that a staged run waits at')
    .action(async (argument: string, options: RunOptions) =>
      console.log(await withCluster(options.kubeconfig, (cluster) => approve(cluster, argument, options))),
    );
}

async function approve(cluster: Cluster, argument: string, options: RunOptions): Promise<string> {
  const { kinds, run } = await findRun(cluster, argument, options);
  const gate = pendingGate(run);
  if (!gate) throw new Error(`${argument} waits for no approval. ${summaryOf(run)}`);

  const kind = kinds.ApprovalRequest;
  const name = { name: gate.requestName, namespace: run.metadata.namespace };
  const request = await firstValueFrom(
    timer(0, 100).pipe(
      exhaustMap(() => cluster.get(kind, name)),
      filter(
        (found): found is ApprovalRequest =>
          !!found && isForGate(found, run, gate) && !isFromEarlierRun(found, run),
      ),
      timeout({
        first: REQUEST_MS,
        with: () =>
          throwError(() => new Error(`the run has not created ${keyFor(name)} yet. ${summaryOf(run)}`)),
      }),
    ),
  );

  const approval = {
    type: 'Approved',
    reason: `${kind.kind}Approved`,
    message: 'Approved with weir approve',
  };
  const body = {
    metadata: { resourceVersion: request.metadata.resourceVersion },
    status: withTrueCondition(request, approval, cluster.clock.now()),
  };
  await firstValueFrom(cluster.send({ verb: 'patch', kind, ...name, subresource: 'status', body }));
  return `Approved ${gate.requestName}, the gate ${gate.when} stage ${gate.stageName}`;
}
