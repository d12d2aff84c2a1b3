import { keyOf, type IngressClass } from '../../../../streams/index.ts';
import type { Settings } from '../settings.ts';

const CONTROLLERS = ['nginx.org/ingress-controller', 'kube-weir.dev/nginx'];

/** Whether Weir's NGINX serves this class. `only` is the `ingressClass` setting. */
export function isNginxClass({ metadata, spec }: IngressClass, only: string | undefined): boolean {
  return CONTROLLERS.includes(spec?.controller ?? '') && (only ?? metadata.name) === metadata.name;
}

/** The settings in use, and the classes that they have served. */
export interface Applied {
  readonly settings: Settings;
  readonly classes: readonly string[];
}

export interface Decision {
  /** Absent: no settings have ever been usable, so NGINX must not start. */
  readonly applied?: Applied;
  readonly problems: readonly string[];
}

/**
 * Settings that name a class or namespace which does not exist would turn hosts to 404, so `last` stays in use.
 * What `last` names counts as existing: its deletion must hold up neither later edits nor new replicas.
 */
export function decideSettings(
  wanted: Settings,
  classes: readonly IngressClass[],
  namespaceExists: (name: string) => boolean,
  last: Applied | undefined,
): Decision {
  const current = classes.filter((each) => isNginxClass(each, undefined)).map(keyOf);
  const known = new Set([...current, ...(last?.classes ?? [])]);
  const { ingressClass, namespaces = [] } = wanted;
  const missing = [
    ...(ingressClass && !known.has(ingressClass)
      ? [`no IngressClass named ${ingressClass} has an NGINX controller name`]
      : []),
    ...namespaces
      .filter((name) => !namespaceExists(name) && !last?.settings.namespaces?.includes(name))
      .map((name) => `namespace ${name} does not exist`),
  ];
  const settings = missing.length > 0 ? last?.settings : wanted;
  const held = missing.map(
    (why) => `${why}, so ${settings ? 'the settings before this edit stay in use' : 'NGINX waits'}`,
  );
  if (!settings) return { problems: held };

  // Unless the settings name a class, giving it to another controller is how it is handed over.
  const foreign = new Set(classes.map(keyOf)).difference(new Set(current));
  const served = settings.ingressClass ? [settings.ingressClass] : [...known.difference(foreign)].sort();
  const gone = served.filter((name) => !current.includes(name));
  return {
    applied: { settings, classes: served },
    problems: [
      ...held,
      ...gone.map(
        (name) =>
          `IngressClass ${name} is gone or has another controller, and is still served: create it again, or set ingressClass to another`,
      ),
      ...(served.length === 0 ? ['no IngressClass has an NGINX controller name'] : []),
    ],
  };
}
