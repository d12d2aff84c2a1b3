import { commandFor, main } from '../../src/streams/index.ts';
import { program } from '../contract/program.ts';
import { reader } from './programs-under-test.ts';

await main(commandFor({ name: 'both', reconcilers: [...reader.reconcilers, ...program.reconcilers] }));
