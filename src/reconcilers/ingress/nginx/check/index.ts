import { firstValueFrom } from 'rxjs';
import {
  ConfigMap,
  hasCode,
  Ingress,
  IngressClass,
  keyFor,
  keyOf,
  Namespace,
  scopeMatcher,
  Service,
  type Cluster,
  type Notice,
} from '../../../../streams/index.ts';
import { classNameOf } from '../../class.ts';
import type { Finding } from '../../finding.ts';
import { parseConfigMap } from '../dialects/config-map.ts';
import { Policy } from '../model/policy.ts';
import type { Dialect } from '../model/defaults.ts';
import { dialectOf } from '../plan/applied.ts';
import type { Settings } from '../settings.ts';
import { checkIngresses } from './findings.ts';
import { sectionFor } from './section.ts';

export interface CheckResult {
  readonly checked: number;
  readonly findings: Finding[];
  /** About the ConfigMap and the classes. */
  readonly notices: Notice[];
  /** The `nginx` section of each install that a takeover needs. */
  readonly sections: object[];
}

/** The classes that one NGINX would serve together. */
interface Install {
  readonly dialect: Dialect;
  readonly classes: readonly string[];
}

const MAX_NAMED = 10;

/** What a takeover would change. It writes nothing and reads no Secrets. A named class is checked whatever its controller. */
export async function checkNginx(cluster: Cluster, settings: Settings): Promise<CheckResult> {
  const { ingressClass, configMap, watchIngressWithoutClass } = settings;
  const [all, classes, namespaces, services, found] = await Promise.all([
    firstValueFrom(cluster.list(Ingress)),
    firstValueFrom(cluster.list(IngressClass)),
    settings.namespaceSelector ? firstValueFrom(cluster.list(Namespace, { metadataOnly: true })) : [],
    firstValueFrom(cluster.list(Service)),
    configMap && firstValueFrom(cluster.get(ConfigMap, configMap)),
  ]);
  const policies = await firstValueFrom(cluster.list(Policy)).catch((error: unknown) => {
    if (hasCode(error, 404) || hasCode(error, 403)) return [];
    throw error;
  });
  const namespaceNamed = new Map(namespaces.map((each) => [keyOf(each), each]));
  const inScope = scopeMatcher(settings);
  const byClass = Map.groupBy(
    all.filter((each) => inScope(each, namespaceNamed.get(each.metadata.namespace ?? ''))),
    (each) => classNameOf(each) ?? '',
  );

  const result = { checked: 0, findings: [] as Finding[], notices: [] as Notice[], sections: [] as object[] };
  const say = (message: string, isProblem = false): void => void result.notices.push({ message, isProblem });
  if (ingressClass && !classes.some((each) => keyOf(each) === ingressClass && dialectOf(each)))
    say(`no IngressClass ${ingressClass} has an NGINX controller name`, true);
  const classless = byClass.get('') ?? [];
  if (classless.length > 0 && !watchIngressWithoutClass)
    say(
      `these have no class, and are neither checked nor served without --watch-ingress-without-class: ${listed(classless.map(keyOf))}`,
    );

  for (const [position, { dialect, classes: names }] of installsFor(classes, ingressClass).entries()) {
    const takesClassless = watchIngressWithoutClass && position === 0;
    const ingresses = [...names, ...(takesClassless ? [''] : [])].flatMap((name) => byClass.get(name) ?? []);
    const { globals, errors, ignored, notes } = parseConfigMap(dialect, configMap, found);
    if (ingresses.length === 0 && !ingressClass && position > 0) continue;
    for (const { message } of errors) say(message, true);
    for (const note of notes) say(note);
    if (configMap && ignored.length > 0)
      say(`ConfigMap ${keyFor(configMap)}: no effect: ${ignored.join(', ')}`);
    if (dialect === 'ingress-nginx' && !configMap && ingresses.length > 0)
      say(
        `class ${names.join()} is checked with ingress-nginx's defaults: name its ConfigMap with --configmap`,
      );

    const inputs = {
      ingresses,
      globals,
      services,
      policies: new Map(policies.map((each) => [keyOf(each), each.spec ?? {}])),
    };
    const { findings, needs } = await checkIngresses(inputs, settings);
    result.checked += ingresses.length;
    result.findings = result.findings.concat(findings);
    const [only] = names.length === 1 ? names : [];
    if (ingresses.length > 0)
      result.sections.push(
        await sectionFor(
          inputs,
          { ...settings, ingressClass: only, watchIngressWithoutClass: takesClassless },
          needs,
        ),
      );
  }
  return result;
}

/** A class of ingress-nginx is only served when it is named, so each is an install of its own. */
function installsFor(classes: readonly IngressClass[], only: string | undefined): Install[] {
  if (only) {
    const named = classes.find((each) => keyOf(each) === only);
    return [{ dialect: (named && dialectOf(named)) ?? 'nginx.org', classes: [only] }];
  }
  const namesOf = (dialect: Dialect): string[] =>
    classes.filter((each) => dialectOf(each) === dialect).map(keyOf);
  const shared: Install = { dialect: 'nginx.org', classes: namesOf('nginx.org') };
  const separate = namesOf('ingress-nginx').map((name): Install => ({
    dialect: 'ingress-nginx',
    classes: [name],
  }));
  return shared.classes.length > 0 || separate.length === 0 ? [shared, ...separate] : separate;
}

const listed = (names: readonly string[]): string =>
  names.slice(0, MAX_NAMED).join(', ') +
  (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '');
