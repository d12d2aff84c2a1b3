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
import { sharedSettings } from './config/locations.ts';
import type { Settings as Inherited } from './config/transport.ts';
import { parseConfigMap, type ParsedConfigMap } from './dialects/config-map.ts';
import type { Dialect } from './model/defaults.ts';
import type { Applied } from './plan/applied.ts';
import { certificateIn } from './reads/secrets.ts';
import type { Settings } from './settings.ts';

/** The settings and the ConfigMap, which apply to every host. */
export interface SharedConfig extends ParsedConfigMap {
  readonly settings: Settings;
  /** What every location inherits from them. */
  readonly inherited: Inherited;
}

/** New settings are emitted only once the ConfigMap that they name has been read. */
export function watchSharedConfig(
  cluster: Cluster,
  applied$: Observable<Applied>,
  last: ParsedConfigMap['patches'] | undefined,
): Observable<SharedConfig> {
  const config$ = applied$.pipe(
    distinctMap(({ settings, dialect = 'nginx.org' }) => ({ settings, dialect })),
    switchMap(({ settings, dialect }) => {
      const name = settings.configMap;
      const configMap$ = name ? cluster.watch(ConfigMap, name).object$(keyFor(name)) : of(undefined);
      return configMap$.pipe(map((configMap) => ({ settings, dialect, configMap })));
    }),
    scan((before: SharedConfig | undefined, { settings, dialect, configMap }): SharedConfig => {
      const parsed = parseConfigMap(dialect, settings.configMap, configMap, before?.patches ?? last);
      return { settings, ...parsed, inherited: sharedSettings(parsed.globals) };
    }, undefined),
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
  const certificateError = (
    name: ObjectName | undefined,
    dialect: Dialect,
  ): Observable<string | undefined> => {
    if (!name) return of(undefined);
    const key = keyFor(name);
    return secrets
      .holding(key)
      .object$(key)
      .pipe(map((secret) => certificateIn(key, secret, dialect).error?.message));
  };
  const secretErrors$ = config$.pipe(
    distinctMap(({ settings, globals: { dialect } }) => ({
      names: [settings.defaultTlsSecret, settings.wildcardTlsSecret],
      dialect,
    })),
    switchMap(({ names, dialect }) => combineLatest(names.map((name) => certificateError(name, dialect)))),
  );
  return combineLatest([config$, secretErrors$], (config, secretErrors) => {
    const { errors, ignored, notes, isUnsafe } = config;
    return [
      ...errors.map(({ message }) => (isUnsafe ? `${message} (new replicas wait)` : message)),
      ...secretErrors,
    ]
      .flatMap((message): Notice[] => (message ? [{ message, isProblem: true }] : []))
      .concat(notes.map((message) => ({ message })))
      .concat(ignored.length > 0 ? { message: `ConfigMap keys with no effect: ${ignored.join(', ')}` } : []);
  });
}
