import { firstValueFrom } from 'rxjs';
import {
  ConfigMap,
  Ingress,
  IngressClass,
  keyFor,
  keyOf,
  Namespace,
  scopeMatcher,
  Service,
  type Cluster,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import type { Finding } from '../finding.ts';
import { isServed } from './hosts.ts';
import { claimsOn } from './plan/claims.ts';
import { differencesIn } from './plan/differences.ts';
import { readConfigMap, type Globals } from './plan/globals.ts';
import { cachedReader, hostsOf } from './plan/reading.ts';
import { routesOf } from './plan/routes.ts';
import { seat } from './plan/seating.ts';
import type { Settings } from './settings.ts';

export interface Check {
  readonly checked: number;
  readonly findings: Finding[];
  /** About the ConfigMap and the class. */
  readonly remarks: { readonly message: string; readonly isProblem: boolean }[];
}

/** What a takeover would change. It only reads, and no Secrets. A class that is named counts whoever serves it. */
export async function checkNginx(cluster: Cluster, settings: Settings): Promise<Check> {
  const { ingressClass, configMap } = settings;
  const [all, classes, namespaces, services, found] = await Promise.all([
    firstValueFrom(cluster.list(Ingress)),
    firstValueFrom(cluster.list(IngressClass)),
    settings.namespaceSelector ? firstValueFrom(cluster.list(Namespace, { metadataOnly: true })) : [],
    firstValueFrom(cluster.list(Service)),
    configMap && firstValueFrom(cluster.get(ConfigMap, configMap)),
  ]);
  const served = classes.filter((each) => isServed(each, ingressClass)).map(keyOf);
  const names = ingressClass ? [ingressClass] : served;
  const namespaceNamed = new Map(namespaces.map((each) => [keyOf(each), each]));
  const inScope = scopeMatcher(settings);
  const ingresses = all.filter(
    (each) =>
      names.includes(classNameOf(each) ?? '') &&
      inScope(each, namespaceNamed.get(each.metadata.namespace ?? '')),
  );

  const { globals, problems, ignored } = readConfigMap(configMap, found);
  const barred = services.filter(({ spec }) => spec?.type === 'ExternalName' && !settings.allowExternalName);
  const remarks = problems.map((message) => ({ message, isProblem: true }));
  if (configMap && ignored.length > 0)
    remarks.push({
      message: `ConfigMap ${keyFor(configMap)}: no effect: ${ignored.join(', ')}`,
      isProblem: false,
    });
  if (ingressClass && served.length === 0)
    remarks.push({
      message: `no IngressClass ${ingressClass} has an NGINX controller name`,
      isProblem: true,
    });
  const findings = await findingsIn(ingresses, settings, globals, new Set(barred.map(keyOf)));
  return { checked: ingresses.length, findings, remarks };
}

async function findingsIn(
  ingresses: readonly Ingress[],
  { minionNamespaces }: Settings,
  globals: Globals,
  barredServices: ReadonlySet<string>,
): Promise<Finding[]> {
  const findings = new Map<string, Finding>();
  const note = (ingress: Ingress, verdict: Finding['verdict'], message: string): void =>
    void findings.set(`${keyOf(ingress)} ${message}`, { ingress: keyOf(ingress), verdict, message });
  const hosts = new Map<string, Ingress[]>();
  for (const ingress of ingresses)
    for (const host of hostsOf(ingress)) if (!hosts.get(host)?.push(ingress)) hosts.set(host, [ingress]);

  const readingOf = cachedReader();
  const described = new Set<Ingress>();
  for (const [host, members] of hosts) {
    const claims = await claimsOn(host, members, readingOf);
    const seating = seat(host, claims, minionNamespaces);
    for (const claim of claims) {
      const { ingress, good, reading } = claim;
      const refusal = claim.refusal ?? seating.unserved.get(claim)?.message;
      if (refusal) note(ingress, 'refused', refusal);
      else if (good && !described.has(ingress)) {
        described.add(ingress);
        for (const message of differencesIn(ingress, good.built, reading.ignored))
          note(ingress, 'differs', message);
      }
    }
    const { routes, warnings } = routesOf(host, seating, globals);
    for (const [{ ingress }, message] of warnings) note(ingress, 'refused', message);
    for (const { claim, target } of routes) {
      if (target && barredServices.has(target.service))
        note(
          claim.ingress,
          'refused',
          `Service ${target.service} is an ExternalName, which needs allowExternalName`,
        );
    }
  }
  return [...findings.values()];
}
