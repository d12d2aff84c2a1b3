import { keyOf, type IngressClass } from '../../../../streams/index.ts';
import type { Dialect } from '../model/defaults.ts';
import type { Settings } from '../settings.ts';

const DIALECTS: ReadonlyMap<string | undefined, Dialect> = new Map([
  ['nginx.org/ingress-controller', 'nginx.org'],
  ['kube-weir.dev/nginx', 'nginx.org'],
  ['k8s.io/ingress-nginx', 'ingress-nginx'],
]);

/** Undefined for another controller's class. */
export const dialectOf = ({ spec }: IngressClass): Dialect | undefined => DIALECTS.get(spec?.controller);

/**
 * Whether Weir's NGINX serves this class. `only` is the `ingressClass` setting. It must name a class of
 * ingress-nginx, so that an upgrade of Weir never starts to serve one.
 */
export function isNginxClass(each: IngressClass, only: string | undefined): boolean {
  const dialect = dialectOf(each);
  return only === undefined ? dialect === 'nginx.org' : dialect !== undefined && only === each.metadata.name;
}

/** The settings in use, and the classes that they have served. */
export interface Applied {
  readonly settings: Settings;
  readonly classes: readonly string[];
  /** Absent: that of the NGINX Ingress Controller. */
  readonly dialect?: Dialect;
}

/** The empty name stands for no class. */
export const classNamesOf = ({ classes, settings }: Applied): readonly string[] =>
  settings.watchIngressWithoutClass ? [...classes, ''] : classes;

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
  const current = classes.filter(dialectOf).map(keyOf);
  const { ingressClass, namespaces = [] } = wanted;
  const missing = [
    ...(ingressClass && ![...current, ...(last?.classes ?? [])].includes(ingressClass)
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
  const ours = classes.filter((each) => isNginxClass(each, settings.ingressClass));
  const deleted = new Set(last?.dialect ? [] : last?.classes).difference(new Set(classes.map(keyOf)));
  const served = settings.ingressClass ? [settings.ingressClass] : [...ours.map(keyOf), ...deleted].sort();
  const dialect = settings.ingressClass && (ours[0] ? dialectOf(ours[0]) : last?.dialect);
  const gone = served.filter((name) => !current.includes(name));
  return {
    applied: { settings, classes: served, dialect: dialect === 'ingress-nginx' ? dialect : undefined },
    problems: [
      ...held,
      ...gone.map(
        (name) =>
          `IngressClass ${name} is gone or has another controller, and is still served: create it again, or set ingressClass to another`,
      ),
      ...(served.length === 0 ? [noClassAmong(current)] : []),
    ],
  };
}

function noClassAmong(names: readonly string[]): string {
  return names.length === 0
    ? 'no IngressClass has an NGINX controller name'
    : `no IngressClass is served: to take over ${names.join(' or ')} from ingress-nginx, name it in ingressClass`;
}
