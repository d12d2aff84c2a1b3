import { keyOf, type Ingress, type InputError, type Service } from '../../../../streams/index.ts';
import { classNameOf } from '../../class.ts';
import type { Finding } from '../../finding.ts';
import type { Policies } from '../dialects/policies.ts';
import type { Globals } from '../model/globals.ts';
import { differencesIn, differencesOnHost, whyNew } from '../plan/differences.ts';
import { hostEntriesOf } from '../plan/host-entries.ts';
import { planHost, type PlanInputs } from '../plan/host.ts';
import { costOf, overLimitIn } from '../plan/limits.ts';
import { MissingGrant, type NeededGrant } from '../plan/missing-grant.ts';
import { resolveHostOwner, type HostOwnership } from '../plan/ownership.ts';
import { cachedParser, type ParsedIngress } from '../plan/parse-ingress.ts';
import { verdictsOf } from '../plan/verdicts.ts';
import { NEEDS_EXTERNAL_NAME } from '../reads/endpoints.ts';
import type { Settings } from '../settings.ts';

export interface CheckInputs {
  readonly ingresses: readonly Ingress[];
  readonly globals: Globals;
  readonly services: readonly Service[];
  readonly policies: Policies;
}

/** What the section would have to allow. */
export interface Needs {
  readonly grants: NeededGrant[];
  externalName: boolean;
}

/** Plans every host as the section does. */
export async function checkIngresses(
  { ingresses, globals, services, policies }: CheckInputs,
  settings: Settings,
): Promise<{ findings: Finding[]; needs: Needs }> {
  const parser = cachedParser();
  const parse = (ingress: Ingress): ParsedIngress => {
    const names = parser(ingress).options.policies?.filter((name) => policies.has(name));
    return parser(ingress, names && new Map(names.map((name) => [name, policies.get(name)])));
  };
  const hosts = new Map<string, Ingress[]>();
  for (const ingress of ingresses)
    for (const host of parse(ingress).hosts) hosts.getOrInsert(host, []).push(ingress);
  const overLimit = new Map(
    Map.groupBy(ingresses, ({ metadata }) => metadata.namespace)
      .values()
      .flatMap((members) => overLimitIn(members, (each) => costOf(parser(each)), settings.namespaceLimits)),
  );
  const ownerships = new Map<string, HostOwnership>();
  const ownershipOf = (host: string): HostOwnership =>
    resolveHostOwner(
      host,
      hostEntriesOf(host, hosts.get(host) ?? [], parse, { overLimit, globals }),
      settings,
    );
  const inputs: PlanInputs = {
    globals,
    settings,
    cache: new WeakMap(),
    ownershipOf: (host) => Promise.resolve(ownerships.getOrInsertComputed(host, ownershipOf)),
  };

  const findings = new Map<string, Finding>();
  const needs: Needs = { grants: [], externalName: false };
  const add = (ingress: Ingress, verdict: Finding['verdict'], message: string): void =>
    void findings.set(`${keyOf(ingress)} ${message}`, { ingress: keyOf(ingress), verdict, message });
  const refuse = (ingress: Ingress, error: InputError): void => {
    add(ingress, 'refused', error.message);
    if (error instanceof MissingGrant) needs.grants.push(error.needed);
  };
  const externalNames = new Set(services.filter(({ spec }) => spec?.type === 'ExternalName').map(keyOf));
  const hasAddress = ({ status }: Ingress): boolean => !!status?.loadBalancer?.ingress?.length;
  const publishes = ingresses.some(hasAddress);
  const described = new Set<Ingress>();

  for (const host of hosts.keys()) {
    const plan = await planHost(host, inputs);
    for (const { entry, refusals, warnings } of verdictsOf(plan.ownership, plan.warnings)) {
      const { ingress, active } = entry;
      for (const error of [...refusals, ...warnings]) refuse(ingress, error);
      if (!active || refusals.length > 0) continue;
      const reasons = whyNew(entry, plan, globals);
      if (classNameOf(ingress) === undefined)
        reasons.push('It has no class, which upstream ignores by default');
      if (reasons.length === 0 && publishes && !hasAddress(ingress))
        reasons.push('It has no address today, and others of its class do');
      for (const reason of reasons) add(ingress, 'new', reason);
      if (!described.has(ingress))
        for (const message of differencesIn(entry, active.config, globals)) add(ingress, 'differs', message);
      described.add(ingress);
    }
    for (const [{ ingress }, message] of differencesOnHost(plan, globals)) add(ingress, 'differs', message);
    for (const { entry, target } of settings.allowExternalName ? [] : plan.routes)
      for (const backend of [target, target?.canary, target?.auth, target?.mirror, target?.errors]) {
        if (!backend || !externalNames.has(backend.service)) continue;
        add(entry.ingress, 'refused', `Service ${backend.service} ${NEEDS_EXTERNAL_NAME}`);
        needs.externalName = true;
      }
  }
  return { findings: [...findings.values()], needs };
}
