import type { NeededGrant } from '../plan/missing-grant.ts';
import type { Settings } from '../settings.ts';
import { checkIngresses, type CheckInputs, type Needs } from './findings.ts';

/** An Ingress that gets its host may then need a target, whose own host needed a grant too. */
const MAX_ROUNDS = 3;

function withGrants(settings: Settings, { grants, externalName }: Needs): Settings {
  const byNamespace = (field: NeededGrant['field']): [string, string[]][] =>
    Array.from(
      Map.groupBy(
        grants.filter((each) => each.field === field),
        ({ namespace }) => namespace,
      ),
      ([namespace, all]): [string, string[]] => [namespace, [...new Set(all.map(({ of }) => of))].sort()],
    ).sort();
  return {
    ...settings,
    allowExternalName: settings.allowExternalName || externalName,
    grants: [
      ...settings.grants,
      ...byNamespace('grants').map(([namespace, groups]) => ({ namespaces: [namespace], groups })),
    ],
    targetGrants: [
      ...settings.targetGrants,
      ...byNamespace('targetGrants').map(([namespace, targets]) => ({ namespaces: [namespace], targets })),
    ],
  };
}

/** The `nginx` section with the narrowest grants under which these Ingresses are served. */
export async function sectionFor(inputs: CheckInputs, given: Settings, first: Needs): Promise<object> {
  let [settings, needs] = [given, first];
  for (let round = 1; needs.grants.length > 0 || needs.externalName; round++) {
    settings = withGrants(settings, needs);
    if (round === MAX_ROUNDS) break;
    ({ needs } = await checkIngresses(inputs, settings));
  }
  const { debounce: _debounce, maxWait: _maxWait, namespaceLimits: _limits, ...fields } = settings;
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value)),
  );
}
