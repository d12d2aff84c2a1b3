import {
  combineLatest,
  map,
  NEVER,
  of,
  repeat,
  shareReplay,
  switchMap,
  takeWhile,
  type Observable,
} from 'rxjs';
import {
  createCluster,
  distinctMap,
  hasCode,
  named,
  select,
  watchDiscovered,
  watchNamespaces,
  withoutStatus,
  type Api,
  type Cluster,
  type Collection,
  type Kind,
  type KindQuery,
  type KubeObject,
  type Runtime,
} from '../../streams/index.ts';
import { MemberCluster } from '../kinds/member-cluster.ts';
import {
  CAPI_VERSIONS,
  CapiCluster,
  ClusterClass,
  withReadiness,
  type CachedCluster,
} from './cluster-api.ts';
import {
  ADDON_CONFIG_NAME,
  BundleNamespaceMapping,
  ClusterGroup,
  FleetAddonConfig,
  FleetCluster,
} from './kinds.ts';
import { IMPORT_LIMIT, matcherFor, resolveSettings, type EffectiveSettings } from './effective-settings.ts';
import type { Settings } from './settings.ts';

/** Everything that the import reads. Each is one watch, however many read it, and open only while one does. */
export interface Inputs {
  readonly api: Api;
  readonly ownNamespace: string;
  readonly config$: Observable<FleetAddonConfig | undefined>;
  readonly effective$: Observable<EffectiveSettings>;
  readonly namespaces: Collection<KubeObject>;
  /** All of them, because one that is not selected may still carry our finalizer. */
  readonly clusters: Collection<CachedCluster>;
  readonly selected: Collection<CachedCluster>;
  readonly classes: Collection<KubeObject>;
  readonly fleetClusters: Collection<FleetCluster>;
  readonly groups: Collection<ClusterGroup>;
  readonly mappings: Collection<BundleNamespaceMapping>;
  readonly members: Collection<MemberCluster>;
  /** A control-plane or infrastructure kind. */
  readonly providerKind: (query: KindQuery) => Collection<KubeObject>;
}

export function watchInputs({ cluster, settings$, namespace }: Runtime<Settings>): Inputs {
  const capi = ({ group, kind }: Kind): KindQuery => ({ group, kind, versions: CAPI_VERSIONS });
  const namespaces = watchNamespaces(cluster);
  const clusters = watchDiscovered(cluster, capi(CapiCluster), { project: withReadiness });
  const config$ = watchConfig(cluster);
  const limit$ = namespaces
    .object$(namespace)
    .pipe(distinctMap((own) => own?.metadata.annotations?.[IMPORT_LIMIT]));
  const effective$ = combineLatest([settings$, config$, limit$]).pipe(
    distinctMap((latest) => resolveSettings(...latest)),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
  return {
    api: cluster.api,
    ownNamespace: namespace,
    config$: named(FleetAddonConfig.kind, config$),
    effective$: named('import settings', effective$),
    namespaces,
    clusters,
    selected: selectClusters(clusters, namespaces, effective$),
    classes: watchDiscovered(cluster, capi(ClusterClass), { project: metadataOnly }),
    fleetClusters: cluster.watch(FleetCluster, { project: withoutStatus<FleetCluster> }),
    groups: cluster.watch(ClusterGroup, { project: withoutStatus<ClusterGroup> }),
    mappings: cluster.watch(BundleNamespaceMapping),
    members: cluster.watch(MemberCluster, { project: withoutStatus<MemberCluster> }),
    providerKind: watchProviderKinds(cluster),
  };
}

/** Labels are matched here and not on the server, so an edit costs no request and emits only the difference. */
export function selectClusters(
  clusters: Collection<CachedCluster>,
  namespaces: Collection<KubeObject>,
  effective$: Observable<EffectiveSettings>,
): Collection<CachedCluster> {
  const selection$ = effective$.pipe(
    distinctMap(({ selection }) => selection),
    map((selection) => ({ sources: [clusters], namespaces, matches: matcherFor(selection) })),
  );
  return select('Cluster', selection$);
}

/** First emits once it is known whether the config exists. A missing CRD counts as no config, not as an error. */
function watchConfig(cluster: Cluster): Observable<FleetAddonConfig | undefined> {
  const { group, kind, version } = FleetAddonConfig;
  const configs = watchDiscovered<FleetAddonConfig>(cluster, { group, kind, versions: [version] });
  return configs.state$.pipe(
    // Resubscribing closes the watch on a CRD that was deleted.
    takeWhile(({ view, problem }) => !view || !hasCode(problem, 404)),
    repeat({ delay: 0 }),
    switchMap(
      ({ view, problem }) =>
        view?.object$(ADDON_CONFIG_NAME) ?? (hasCode(problem, 404) ? of(undefined) : NEVER),
    ),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
}

function watchProviderKinds({ api, clock }: Cluster): Inputs['providerKind'] {
  // Separate from the runtime's watches, because a kind that one cluster misnames must not keep the process unready.
  const cluster = createCluster(api, { clock });
  const collections = new Map<string, Collection<KubeObject>>();
  return (query) =>
    collections.getOrInsertComputed(JSON.stringify(query), () =>
      watchDiscovered(cluster, query, { project: withoutStatus }),
    );
}

function metadataOnly({ apiVersion, metadata }: KubeObject): KubeObject {
  return { apiVersion, metadata };
}
