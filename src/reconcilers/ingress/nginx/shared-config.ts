import { combineLatest, map, of, scan, shareReplay, switchMap, type Observable } from 'rxjs';
import {
  ConfigMap,
  distinctMap,
  keyFor,
  named,
  type Cluster,
  type Notice,
  type ObjectName,
  type OnDemand,
  type Secret,
} from '../../../streams/index.ts';
import { parseConfigMap, type ParsedConfigMap, type Globals } from './plan/globals.ts';
import { certificateIn } from './reads/secrets.ts';
import type { Settings } from './settings.ts';

/** The settings and the ConfigMap, which apply to every host. */
export interface SharedConfig extends ParsedConfigMap {
  readonly settings: Settings;
}

/** New settings are emitted only once the ConfigMap that they name has been read. */
export function watchSharedConfig(
  cluster: Cluster,
  settings$: Observable<Settings>,
  last: Globals | undefined,
): Observable<SharedConfig> {
  const config$ = settings$.pipe(
    switchMap((settings) => {
      const name = settings.configMap;
      const configMap$ = name ? cluster.watch(ConfigMap, name).object$(keyFor(name)) : of(undefined);
      return configMap$.pipe(map((configMap) => ({ settings, configMap })));
    }),
    scan(
      (before: SharedConfig | undefined, { settings, configMap }): SharedConfig => ({
        settings,
        ...parseConfigMap(settings.configMap, configMap, before?.globals ?? last),
      }),
      undefined,
    ),
    distinctMap((config) => config as SharedConfig),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
  return named('settings or ConfigMap', config$);
}

/** What is wrong with the ConfigMap and the Secrets that the settings name. */
export function configNotices(
  secrets: OnDemand<Secret>,
  config$: Observable<SharedConfig>,
): Observable<Notice[]> {
  const certificateError = (name: ObjectName | undefined): Observable<string | undefined> => {
    if (!name) return of(undefined);
    const key = keyFor(name);
    return secrets
      .holding(key)
      .object$(key)
      .pipe(map((secret) => certificateIn(key, secret).error?.message));
  };
  const secretErrors$ = config$.pipe(
    distinctMap(({ settings }) => [settings.defaultTlsSecret, settings.wildcardTlsSecret]),
    switchMap((names) => combineLatest(names.map(certificateError))),
  );
  return combineLatest([config$, secretErrors$], (config, secretErrors) => {
    const { errors, ignored, isUnsafe } = config;
    return [
      ...errors.map(({ message }) => (isUnsafe ? `${message} (new replicas wait)` : message)),
      ...secretErrors,
    ]
      .flatMap((message): Notice[] => (message ? [{ message, isProblem: true }] : []))
      .concat(ignored.length > 0 ? { message: `ConfigMap keys with no effect: ${ignored.join(', ')}` } : []);
  });
}
