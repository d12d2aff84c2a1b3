import { Option, type Command } from 'commander';
import {
  routingFlags,
  settingsFromRoutingFlags,
  settingsSchema,
} from '../../reconcilers/ingress/nginx/settings.ts';
import { addFlags, parse, runFlags, withCluster } from '../../streams/index.ts';

const checkFlags = runFlags.pick({ kubeconfig: true, configName: true }).extend(routingFlags.shape);

interface OwnFlags {
  readonly filename?: readonly string[];
  readonly namespace: string;
  readonly output: 'text' | 'json';
}

export function addCheckCommand(root: Command): void {
  addFlags(root.command('check'), checkFlags)
    .description(
      'list what a takeover would refuse, route differently or serve for the first time, and the grants that it needs; exits 2 if anything is refused, or nothing was checked',
    )
    .option(
      '-f, --filename <path>',
      'check this file, folder or - instead of a cluster; may be repeated',
      (path, paths: string[] = []) => [...paths, path],
    )
    .option('-n, --namespace <name>', 'the namespace of the objects in files that name none', 'default')
    .addOption(
      new Option('-o, --output <format>', 'how to print the result')
        .choices(['text', 'json'])
        .default('text'),
    )
    .action(async ({ filename, namespace, output, ...rawFlags }: OwnFlags) => {
      const flags = parse(checkFlags, rawFlags);
      const settings = parse(settingsSchema, settingsFromRoutingFlags(flags));
      // On demand, so that `run` does not load them.
      const { checkCluster, checkFiles } = await import('../check/run.ts');
      const { asJson, asText, passes } = await import('../check/report.ts');
      const report = filename
        ? await checkFiles(filename, namespace, flags.configName, settings)
        : await withCluster(flags.kubeconfig, (cluster) => checkCluster(cluster, flags.configName, settings));
      console.log(output === 'json' ? asJson(report) : asText(report));
      if (!passes(report)) process.exitCode = 2;
    });
}
