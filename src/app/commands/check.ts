import type { Command } from 'commander';
import type { Finding } from '../../reconcilers/ingress/finding.ts';
import {
  routingFlags,
  settingsFromRoutingFlags,
  settingsSchema,
} from '../../reconcilers/ingress/nginx/settings.ts';
import { addFlags, parse, runFlags, withCluster } from '../../streams/index.ts';

const checkFlags = runFlags.pick({ kubeconfig: true }).extend(routingFlags.shape);

export function addCheckCommand(root: Command): void {
  addFlags(root.command('check'), checkFlags)
    .description(
      'list the Ingresses that a takeover would refuse or route differently, and the grants that objects need; exits 2 if any is refused',
    )
    .action((rawFlags: object) => {
      const flags = parse(checkFlags, rawFlags);
      return withCluster(flags.kubeconfig, async (cluster) => {
        // On demand, so that `run` does not load them.
        const { checkNginx } = await import('../../reconcilers/ingress/nginx/check.ts');
        const { checkAlb } = await import('../../reconcilers/ingress/alb/check.ts');
        const { checkPlacements } = await import('../../reconcilers/rollout/check.ts');
        const { checkKeyVault } = await import('../../reconcilers/key-vault/check.ts');
        const { checkClusterImport } = await import('../../reconcilers/cluster-import/check.ts');
        const { checkTakeover } = await import('../../reconcilers/ingress/alb/takeover.ts');
        const nginx = await checkNginx(cluster, parse(settingsSchema, settingsFromRoutingFlags(flags)));
        const alb = await checkAlb(cluster);
        const takeover = await checkTakeover(cluster);
        const lines = [
          ...nginx.notices.map(
            ({ message, isProblem }) => `${isProblem ? 'problem' : 'note   '}  nginx  ${message}`,
          ),
          ...linesFor('nginx', nginx.findings),
          ...takeover.map(
            ({ message, isProblem }) => `${isProblem ? 'problem' : 'note   '}  alb    ${message}`,
          ),
          ...linesFor('alb', alb),
          ...(await checkPlacements(cluster)),
          ...(await checkKeyVault(cluster)),
          ...(await checkClusterImport(cluster)),
        ];
        // Messages quote users' text, whose control characters must not reach the terminal.
        for (const line of lines) console.log(line.replace(/\p{Cc}/gu, '\uFFFD'));

        const count = (wanted: Finding['verdict']): number =>
          new Set(
            [...nginx.findings, ...alb]
              .filter(({ verdict }) => verdict === wanted)
              .map(({ ingress }) => ingress),
          ).size;
        console.log(
          `${count('refused')} refused, ${count('differs')} routed differently (${nginx.checked} NGINX Ingresses, and all ALB ones, checked)`,
        );
        if (count('refused') > 0 || [...nginx.notices, ...takeover].some(({ isProblem }) => isProblem))
          process.exitCode = 2;
      });
    });
}

/** Refusals first. */
function linesFor(provider: string, findings: readonly Finding[]): string[] {
  const lines = (wanted: Finding['verdict']): string[] =>
    findings
      .filter(({ verdict }) => verdict === wanted)
      .map(({ ingress, message }) => `${wanted}  ${provider.padEnd(5)}  ${ingress}: ${message}`)
      .sort();
  return [...lines('refused'), ...lines('differs')];
}
