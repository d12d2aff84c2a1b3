import { commandFor, main } from 'kube-weir';
import { program } from './program.ts';

await main(commandFor(program));
