import { setFlagsFromString } from 'node:v8';
import manifest from '../../package.json' with { type: 'json' };
import { commandFor, main } from '../streams/index.ts';
import { addApproveCommand } from './commands/approve.ts';
import { addCheckCommand } from './commands/check.ts';
import { addInitCommand } from './commands/init.ts';
import { addStatusCommand } from './commands/status.ts';
import { addTypesCommand } from './commands/types.ts';
import { weir } from './weir.ts';

/** For a process that runs for long. A command that ends by itself is faster with V8's defaults. */
function keepHeapSmall(): void {
  // A first list makes V8 grow its young generation by tens of megabytes, which buys a controller no speed.
  setFlagsFromString('--semi-space-growth-factor=1');
  // One that small is collected sooner than helper threads can be woken for it.
  setFlagsFromString('--no-parallel-scavenge');
  // By default a heap may grow fourfold between collections, and each edit of a cached object leaves garbage.
  setFlagsFromString('--heap-growing-percent=50');
}

const command = commandFor({ ...weir, version: manifest.version }).description(
  'A Kubernetes controller that is re-targeted live from a WeirConfig.',
);
for (const add of [addCheckCommand, addApproveCommand, addStatusCommand, addTypesCommand, addInitCommand])
  add(command);
command.hook('preSubcommand', (_, chosen) => {
  if (['run', 'dev'].includes(chosen.name())) keepHeapSmall();
});
await main(command);
