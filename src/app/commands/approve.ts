import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { exhaustMap, filter, firstValueFrom, throwError, timeout, timer } from 'rxjs';
import type { ApprovalRequest, Run } from '../../reconcilers/rollout/model/kinds.ts';
import {
  isForGate,
  isFromEarlierRun,
  withTrueCondition,
  type Gate,
} from '../../reconcilers/rollout/run/approvals.ts';
import { gatesOf, pendingGate, summaryOf } from '../../reconcilers/rollout/run/describe.ts';
import { keyFor, keyOf, withCluster, type Cluster } from '../../streams/index.ts';
import { addRunCommand, findRun, type RunOptions } from './run-argument.ts';

/** A run records that it has reached a gate a moment before it creates the request. */
const REQUEST_MS = 5000;

export function addApproveCommand(root: Command): void {
  addRunCommand(root, 'approve')
    .argument('[gate]', 'before-STAGE or after-STAGE; needed without a terminal if the run has several gates')
    .description('approve the gate that a staged run waits at')
    .action(async (argument: string, named: string | undefined, options: RunOptions) =>
      console.log(
        await withCluster(options.kubeconfig, (cluster) => approve(cluster, argument, named, options)),
      ),
    );
}

function nameOf({ when, stageName }: Gate): string {
  return `${when}-${stageName}`;
}

function findGate(run: Run, named: string): ReturnType<typeof gatesOf>[number] {
  const gates = gatesOf(run);
  const [gate, other] = gates.filter((each) =>
    [nameOf(each), each.requestName, each.stageName].includes(named),
  );
  if (gate && !other) return gate;
  const known = gates.length > 0 ? `Its gates are ${gates.map(nameOf).join(', ')}` : summaryOf(run);
  throw new Error(`${named} does not name one gate of ${keyOf(run)}. ${known}`);
}

/** The run may have reached this gate only because someone else approved the one that the user has in mind. */
async function confirm(run: Run, gate: Gate): Promise<void> {
  const waits = `${keyOf(run)} has several gates, and waits ${gate.when} stage ${gate.stageName}`;
  if (!process.stdin.isTTY)
    throw new Error(`${waits}. To approve that: weir approve ${keyOf(run)} ${nameOf(gate)}`);
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question(`${waits}. Approve that? [y/N] `).catch(() => '');
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('nothing was approved');
}

async function approve(
  cluster: Cluster,
  argument: string,
  named: string | undefined,
  options: RunOptions,
): Promise<string> {
  const { kinds, run } = await findRun(cluster, argument, options);
  const wanted = named === undefined ? undefined : findGate(run, named.trim().toLowerCase());
  if (wanted?.hasPassed) return `${wanted.requestName} is already approved`;
  const gate = pendingGate(run);
  if (!gate) throw new Error(`${argument} waits for no approval. ${summaryOf(run)}`);
  if (wanted && wanted.requestName !== gate.requestName)
    throw new Error(`${argument} has not reached ${nameOf(wanted)}. ${summaryOf(run)}`);
  if (!wanted && gatesOf(run).length > 1) await confirm(run, gate);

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
