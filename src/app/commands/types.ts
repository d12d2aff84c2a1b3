import type { Command } from 'commander';

export function addTypesCommand(root: Command): void {
  root
    .command('types')
    .description('write TypeScript with a typed kind for each CustomResourceDefinition in some files')
    .argument('<files...>', 'YAML or JSON, or - for standard input')
    .option('-o, --output <file>', 'where to write it (default: standard output)')
    .action(async (files: string[], { output }: { output?: string }) => {
      // On demand, so that `run` does not load it.
      const { writeTypes } = await import('../typed-kinds/write-types.ts');
      await writeTypes(files, output);
    });
}
