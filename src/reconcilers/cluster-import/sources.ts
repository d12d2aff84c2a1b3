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
  type SourceCluster,
} from './cluster-api.ts';
import {
  ADDON_CONFIG_NAME,
  BundleNamespaceMapping,
  ClusterGroup,
  FleetAddonConfig,
  FleetCluster,
} from './kinds.ts';
import { LIMIT, matcherFor, policyFor, type Policy } from './policy.ts';
import type { Settings } from './settings.ts';

/** Everything that the import reads. Each is one watch, however many read it, and open only while one does. */
export interface Sources {
  readonly api: Api;
  readonly config$: Observable<FleetAddonConfig | undefined>;
  readonly policy$: Observable<Policy>;
  readonly namespaces: Collection<KubeObject>;
  /** All of them, because one that is not selected may still carry our finalizer. */
  readonly clusters: Collection<SourceCluster>;
  readonly selected: Collection<SourceCluster>;
  readonly classes: Collection<KubeObject>;
  readonly fleetClusters: Collection<FleetCluster>;
  readonly groups: Collection<ClusterGroup>;
  readonly mappings: Collection<BundleNamespaceMapping>;
  readonly members: Collection<MemberCluster>;
  /** A control-plane or infrastructure kind. */
  readonly provided: (query: KindQuery) => Collection<KubeObject>;
}

export function watchSources({ cluster, settings$, namespace }: Runtime<Settings>): Sources {
  const capi = ({ group, kind }: Kind): KindQuery => ({ group, kind, versions: CAPI_VERSIONS });
  const namespaces = watchNamespaces(cluster);
  const clusters = watchDiscovered(cluster, capi(CapiCluster), { project: withReadiness });
  const config$ = watchConfig(cluster);
  const limit$ = namespaces.object$(namespace).pipe(distinctMap((own) => own?.metadata.annotations?.[LIMIT]));
  const policy$ = combineLatest([settings$, config$, limit$]).pipe(
    distinctMap((sources) => policyFor(...sources)),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
  return {
    api: cluster.api,
    config$,
    policy$,
    namespaces,
    clusters,
    selected: selectClusters(clusters, namespaces, policy$),
    classes: watchDiscovered(cluster, capi(ClusterClass), { project: withoutContent }),
    fleetClusters: cluster.watch(FleetCluster, { project: withoutStatus<FleetCluster> }),
    groups: cluster.watch(ClusterGroup, { project: withoutStatus<ClusterGroup> }),
    mappings: cluster.watch(BundleNamespaceMapping),
    members: cluster.watch(MemberCluster, { project: withoutStatus<MemberCluster> }),
    provided: watchProvided(cluster),
  };
}

/** Labels are matched here and not on the server, so an edit costs no request and emits only who came or went. */
export function selectClusters(
  clusters: Collection<SourceCluster>,
  namespaces: Collection<KubeObject>,
  policy$: Observable<Policy>,
): Collection<SourceCluster> {
  return select(
    'Cluster',
    policy$.pipe(
      distinctMap(({ selection }) => selection),
      map((selection) => ({ sources: [clusters], namespaces, matches: matcherFor(selection) })),
    ),
  );
}

/** Silent until it is known whether the config exists. A cluster without its CRD has none, and that is no fault. */
function watchConfig(cluster: Cluster): Observable<FleetAddonConfig | undefined> {
  const { group, kind, version } = FleetAddonConfig;
  const configs = watchDiscovered<FleetAddonConfig>(cluster, { group, kind, versions: [version] });
  return configs.state$.pipe(
    // Starting afresh closes the watch on a CRD that has gone.
    takeWhile(({ view, problem }) => !view || !hasCode(problem, 404)),
    repeat({ delay: 0 }),
    switchMap(
      ({ view, problem }) =>
        view?.object$(ADDON_CONFIG_NAME) ?? (hasCode(problem, 404) ? of(undefined) : NEVER),
    ),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
}

function watchProvided({ api, clock }: Cluster): Sources['provided'] {
  // Apart from the runtime's watches: a kind that one cluster misnames must not keep the process unready.
  const cluster = createCluster(api, { clock });
  const collections = new Map<string, Collection<KubeObject>>();
  return (query) => {
    const id = JSON.stringify(query);
    const collection = collections.get(id) ?? watchDiscovered(cluster, query, { project: withoutStatus });
    collections.set(id, collection);
    return collection;
  };
}

function withoutContent({ apiVersion, metadata }: KubeObject): KubeObject {
  return { apiVersion, metadata };
}
