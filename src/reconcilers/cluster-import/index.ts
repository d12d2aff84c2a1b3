import { allow, defineReconciler, Namespace, onceLoaded } from '../../streams/index.ts';
import { MemberCluster } from '../kinds/member-cluster.ts';
import { CapiCluster, ClusterClass } from './cluster-api.ts';
import { BundleNamespaceMapping, ClusterGroup, FleetAddonConfig, FleetCluster } from './kinds.ts';
import { settingsSchema } from './settings.ts';

export const clusterImport = defineReconciler({
  section: 'clusterImport',
  summary: 'Imports Cluster API clusters into Rancher Fleet, or as MemberClusters for rollouts.',
  settings: settingsSchema,
  rules: [
    ...allow(['read'], FleetAddonConfig),
    ...allow(['read', 'patch'], CapiCluster, ClusterClass, Namespace),
    ...allow(['read', 'create', 'patch'], FleetCluster, ClusterGroup),
    ...allow(['read', 'create', 'patch', 'delete'], BundleNamespaceMapping, MemberCluster),
    {
      apiGroups: ['controlplane.cluster.x-k8s.io', 'infrastructure.cluster.x-k8s.io'],
      resources: ['*'],
      verbs: ['list', 'watch'],
    },
  ],
  // Cluster API and Fleet bring their own CRDs, and ours would be in their way.
  crds: { family: 'cluster-import', kinds: [FleetAddonConfig] },
  run: (runtime) =>
    onceLoaded(runtime, async () => (await import('./pipeline.ts')).clusterImportPipeline(runtime)),
});
