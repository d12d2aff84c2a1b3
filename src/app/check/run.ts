import { firstValueFrom } from 'rxjs';
import * as z from 'zod';
import { checkClusterImport } from '../../reconcilers/cluster-import/check.ts';
import { checkAlb } from '../../reconcilers/ingress/alb/check.ts';
import { checkTakeover } from '../../reconcilers/ingress/alb/takeover.ts';
import { classNameOf } from '../../reconcilers/ingress/class.ts';
import { checkNginx } from '../../reconcilers/ingress/nginx/check/index.ts';
import { settingsSchema, type Settings } from '../../reconcilers/ingress/nginx/settings.ts';
import { checkKeyVault } from '../../reconcilers/key-vault/check.ts';
import { MemberCluster } from '../../reconcilers/kinds/member-cluster.ts';
import { checkPlacements } from '../../reconcilers/rollout/check.ts';
import {
  configKindOf,
  hasCode,
  Ingress,
  IngressClass,
  keyOf,
  parse,
  type Cluster,
  type Notice,
} from '../../streams/index.ts';
import { weir } from '../weir.ts';
import { assumedCluster } from './assumed-cluster.ts';
import { readManifests } from './manifests.ts';
import type { Report } from './report.ts';

const of = <T extends object>(section: string, all: readonly T[]): (T & { section: string })[] =>
  all.map((each) => ({ section, ...each }));

function unlessOutOfReach(error: unknown): undefined {
  if (!hasCode(error, 404) && !hasCode(error, 403)) throw error;
}

/** Flags say what to check. A WeirConfig that exists says what is granted already. */
async function withGrantsOf(cluster: Cluster, name: string, settings: Settings): Promise<Settings> {
  const config = await firstValueFrom(cluster.get(configKindOf(weir), { name })).catch(unlessOutOfReach);
  const granted = settingsSchema.pick({ grants: true, targetGrants: true, namespaceLimits: true });
  const { spec } = parse(
    z.object({ spec: z.object({ nginx: granted.optional() }).optional() }),
    config ?? {},
  );
  return { ...settings, ...spec?.nginx };
}

async function checkIngresses(
  cluster: Cluster,
  configName: string,
  settings: Settings,
): Promise<Report & { hasAlb: boolean }> {
  const nginx = await checkNginx(cluster, await withGrantsOf(cluster, configName, settings));
  const classes = await firstValueFrom(cluster.list(IngressClass));
  const albNames = new Set([
    'alb',
    ...classes.filter(({ spec }) => spec?.controller?.endsWith('/alb')).map(keyOf),
  ]);
  const ingresses = nginx.checked > 0 ? [] : await firstValueFrom(cluster.list(Ingress));
  return {
    checked: nginx.checked,
    notices: of('nginx', nginx.notices),
    findings: [...of('nginx', nginx.findings), ...of('alb', await checkAlb(cluster))],
    placements: [],
    grants: [],
    nginxSections: nginx.sections,
    hasAlb: ingresses.some((each) => albNames.has(classNameOf(each) ?? '')),
  };
}

const nothing = (where: string): Report['notices'] =>
  of('input', [
    {
      message: `nothing was checked: ${where} no Ingress of an NGINX or ALB class, in the classes and namespaces that the flags select`,
      isProblem: true,
    },
  ]);

export async function checkCluster(
  cluster: Cluster,
  configName: string,
  settings: Settings,
): Promise<Report> {
  const { hasAlb, ...report } = await checkIngresses(cluster, configName, settings);
  const takeover = await checkTakeover(cluster);
  const placements = await checkPlacements(cluster);
  const grants = [...(await checkKeyVault(cluster)), ...(await checkClusterImport(cluster))];
  const isAboutNginx = !!(settings.ingressClass ?? settings.namespaces ?? settings.namespaceSelector);
  const hasOthers = async (): Promise<boolean> =>
    hasAlb ||
    takeover.length + placements.length + grants.length > 0 ||
    !!(await firstValueFrom(cluster.list(MemberCluster, { metadataOnly: true })).catch(unlessOutOfReach))
      ?.length;
  const isEmpty = report.checked === 0 && (isAboutNginx || !(await hasOthers()));
  return {
    ...report,
    notices: [...(isEmpty ? nothing('the cluster has') : []), ...report.notices, ...of('alb', takeover)],
    placements,
    grants,
  };
}

export async function checkFiles(
  paths: readonly string[],
  namespace: string,
  configName: string,
  settings: Settings,
): Promise<Report> {
  const { objects, invalid } = await readManifests(paths, namespace);
  const { cluster, notes } = assumedCluster(
    objects,
    settings.ingressClass,
    settings.watchIngressWithoutClass,
  );
  const { hasAlb, ...report } = await checkIngresses(cluster, configName, settings);
  const isEmpty = report.checked + invalid.length === 0 && !hasAlb;
  return {
    ...report,
    notices: [
      ...(isEmpty ? nothing('the input has') : []),
      ...of(
        'input',
        notes.map((message): Notice => ({ message })),
      ),
      ...report.notices,
    ],
    findings: [...of('input', invalid), ...report.findings],
  };
}
