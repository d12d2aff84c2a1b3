import { combineLatest, combineLatestWith, map, of, startWith, switchMap, type Observable } from 'rxjs';
import {
  ConfigMap,
  distinctMap,
  IngressClass,
  keyFor,
  Service,
  type Kind,
  type KubeObject,
  type ObjectName,
  type Runtime,
  type View,
} from '../../../streams/index.ts';
import { isNginxClass } from '../nginx/plan/applied.ts';
import { servedBy, type ServedHost } from '../nginx/served.ts';
import type { Settings as NginxSettings } from '../nginx/settings.ts';
import { targetFor, type StatusTarget } from './plan.ts';
import type { Settings } from './settings.ts';

/** Emits undefined until the ConfigMap and Service that the settings now name have been read. */
export function watchTarget(runtime: Runtime<Settings>): Observable<StatusTarget | undefined> {
  const { cluster, settings$, settingsOf } = runtime;
  const follow = <T extends KubeObject>(kind: Kind<T>, name?: ObjectName): Observable<T | undefined> =>
    name ? cluster.watch(kind, name).object$(keyFor(name)) : of(undefined);

  return settings$.pipe(
    distinctMap(({ ingressClass, configMap, externalService }) => ({
      ingressClass,
      configMap,
      externalService,
    })),
    combineLatestWith(settingsOf('nginx') as Observable<NginxSettings | undefined>),
    switchMap(([sources, nginx]) =>
      combineLatest([follow(ConfigMap, sources.configMap), follow(Service, sources.externalService)]).pipe(
        distinctMap(([configMap, service]) => targetFor(sources, configMap, service)),
        combineLatestWith(nginx ? watchServedHosts(runtime, nginx, sources.ingressClass) : of(undefined)),
        map(([target, hosts]) => ({
          ...target,
          hosts,
          takesClassless: !!hosts && nginx?.watchIngressWithoutClass,
        })),
        startWith(undefined),
      ),
    ),
  );
}

/** Undefined while NGINX neither serves the class nor is about to. */
function watchServedHosts(
  runtime: Runtime<Settings>,
  nginx: NginxSettings,
  className: string,
): Observable<View<ServedHost> | undefined> {
  const { hosts, classes$ } = servedBy(runtime);
  return combineLatest([classes$, runtime.cluster.watch(IngressClass).object$(className)]).pipe(
    distinctMap(([served, found]) => {
      const isForeign = found && !isNginxClass(found, nginx.ingressClass);
      return (
        served?.includes(className) ||
        (!isForeign && (!served || (nginx.ingressClass ?? className) === className))
      );
    }),
    switchMap((isServed) => (isServed ? hosts.view$ : of(undefined))),
  );
}
