import type { Command } from 'commander';
import * as z from 'zod';
import { parse } from '../../objects/parse.ts';
import { addFlags } from '../flags.ts';
import { runFlags } from '../run.ts';
import type { PastRun } from './history.ts';

const SHOWN_RUNS = 20;

export function addWhyCommand(root: Command): void {
  const flags = runFlags.pick({ debugAddress: true }).extend({
    namespace: z
      .string()
      .optional()
      .meta({ value: 'name', description: "the object's namespace (default: any)" }),
  });
  addFlags(root.command('why'), flags)
    .description('show the recent reconciles of an object: their causes, outcomes and writes')
    .argument('<object>', 'KIND/NAME or KIND/NAMESPACE/NAME')
    .action(async (object: string, rawFlags: object) => {
      const { debugAddress, namespace } = parse(flags, rawFlags);
      const [, kind, key] = /^([^/]+)\/(.+)$/.exec(object.trim()) ?? [];
      if (!kind || !key) throw new Error(`${object} is not KIND/NAME, such as ingress/shop`);
      const name = namespace && !key.includes('/') ? `${namespace}/${key}` : key;
      const { host = '127.0.0.1', port } = debugAddress;
      const origin = `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
      const { leading, runs } = await ask(
        `${origin}/why?${new URLSearchParams({ kind, name }).toString()}`,
      ).catch((cause: unknown) => {
        throw new Error(
          `no controller answers at ${origin}: run this beside it, with kubectl exec, or pass --debug-address`,
          { cause },
        );
      });
      console.log(
        runs.slice(-SHOWN_RUNS).map(describeRun).join('\n') ||
          `No recent reconcile involved ${kind} ${name}.`,
      );
      if (!leading) console.log('This replica is a standby: ask the one that holds the Lease.');
    });
}

async function ask(url: string): Promise<{ leading: boolean; runs: PastRun[] }> {
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  return (await response.json()) as { leading: boolean; runs: PastRun[] };
}

function describeRun({ at, queue, key, causes, outcome, durationMs, writes }: PastRun): string {
  return [
    `${new Date(at).toISOString()}  ${queue} ${key}`,
    ...causes.map((cause) => `  because  ${cause}`),
    ...(writes.length > 0 ? writes : ['nothing']).map((write) => `  wrote    ${write}`),
    `  outcome  ${outcome} (${Math.round(durationMs)} ms)`,
  ]
    .map((line) => line.replace(/\p{Cc}/gu, ' '))
    .join('\n');
}
