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
  type Notice,
} from '../../../streams/index.ts';
import { classNameOf } from '../class.ts';
import type { Finding } from '../finding.ts';
import { isNginxClass } from './plan/applied.ts';
import { costOf, overLimitIn } from './plan/limits.ts';
import { hostEntriesOf } from './plan/host-entries.ts';
import { differencesIn } from './plan/differences.ts';
import { parseConfigMap, type Globals } from './plan/globals.ts';
import { cachedParser, hostsOf } from './plan/parse-ingress.ts';
import { routesOf } from './plan/routes.ts';
import { resolveHostOwner } from './plan/ownership.ts';
import { NEEDS_EXTERNAL_NAME } from './reads/endpoints.ts';
import type { Settings } from './settings.ts';

export interface CheckResult {
  readonly checked: number;
  readonly findings: Finding[];
  /** About the ConfigMap and the class. */
  readonly notices: Notice[];
}

/** What a takeover would change. It writes nothing and reads no Secrets. A named class is checked whatever its controller. */
export async function checkNginx(cluster: Cluster, settings: Settings): Promise<CheckResult> {
  const { ingressClass, configMap } = settings;
  const [all, classes, namespaces, services, found] = await Promise.all([
    firstValueFrom(cluster.list(Ingress)),
    firstValueFrom(cluster.list(IngressClass)),
    settings.namespaceSelector ? firstValueFrom(cluster.list(Namespace, { metadataOnly: true })) : [],
    firstValueFrom(cluster.list(Service)),
    configMap && firstValueFrom(cluster.get(ConfigMap, configMap)),
  ]);
  const served = classes.filter((each) => isNginxClass(each, ingressClass)).map(keyOf);
  const names = ingressClass ? [ingressClass] : served;
  const namespaceNamed = new Map(namespaces.map((each) => [keyOf(each), each]));
  const inScope = scopeMatcher(settings);
  const ingresses = all.filter(
    (each) =>
      names.includes(classNameOf(each) ?? '') &&
      inScope(each, namespaceNamed.get(each.metadata.namespace ?? '')),
  );

  const { globals, errors, ignored } = parseConfigMap(configMap, found);
  const externalNames = services.filter(
    ({ spec }) => spec?.type === 'ExternalName' && !settings.allowExternalName,
  );
  const notices = errors.map(({ message }): Notice => ({ message, isProblem: true }));
  if (configMap && ignored.length > 0)
    notices.push({ message: `ConfigMap ${keyFor(configMap)}: no effect: ${ignored.join(', ')}` });
  if (ingressClass && served.length === 0)
    notices.push({
      message: `no IngressClass ${ingressClass} has an NGINX controller name`,
      isProblem: true,
    });
  const findings = findingsIn(ingresses, settings, globals, new Set(externalNames.map(keyOf)));
  return { checked: ingresses.length, findings, notices };
}

function findingsIn(
  ingresses: readonly Ingress[],
  settings: Settings,
  globals: Globals,
  externalNames: ReadonlySet<string>,
): Finding[] {
  const findings = new Map<string, Finding>();
  const addFinding = (ingress: Ingress, verdict: Finding['verdict'], message: string): void =>
    void findings.set(`${keyOf(ingress)} ${message}`, { ingress: keyOf(ingress), verdict, message });
  const hosts = new Map<string, Ingress[]>();
  for (const ingress of ingresses)
    for (const host of hostsOf(ingress)) hosts.getOrInsert(host, []).push(ingress);

  const parse = cachedParser();
  const namespaces = Map.groupBy(ingresses, ({ metadata }) => metadata.namespace).values();
  const overLimit = new Map(
    namespaces.flatMap((members) =>
      overLimitIn(members, (each) => costOf(each, parse(each)), settings.namespaceLimits),
    ),
  );
  const described = new Set<Ingress>();
  for (const [host, members] of hosts) {
    const entries = hostEntriesOf(host, members, parse, { overLimit });
    const ownership = resolveHostOwner(host, entries, settings);
    for (const entry of entries) {
      const { ingress, active, parsed, error = ownership.unserved.get(entry) } = entry;
      if (error) addFinding(ingress, 'refused', error.message);
      else if (active && !described.has(ingress)) {
        described.add(ingress);
        for (const message of differencesIn(ingress, active.config, parsed.ignored))
          addFinding(ingress, 'differs', message);
      }
    }
    const { routes, warnings } = routesOf(host, ownership, globals);
    for (const [{ ingress }, { message }] of warnings) addFinding(ingress, 'refused', message);
    for (const { entry, target } of routes) {
      if (target && externalNames.has(target.service))
        addFinding(entry.ingress, 'refused', `Service ${target.service} ${NEEDS_EXTERNAL_NAME}`);
    }
  }
  return [...findings.values()];
}
