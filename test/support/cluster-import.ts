import * as z from 'zod';
import { CapiCluster } from '../../src/reconcilers/cluster-import/cluster-api.ts';
import { FleetCluster } from '../../src/reconcilers/cluster-import/kinds.ts';
import { crdOf, defineCustomKind, keyOf } from '../../src/streams/index.ts';
import { serverMetrics } from './server-metrics.ts';

const open = z.looseObject({}).optional();
const atomic = open.meta({ 'x-kubernetes-map-type': 'atomic' });

function minimal(apiVersion, kind, plural, fields = { spec: open, status: open }) {
  return defineCustomKind({ apiVersion, kind, plural, scope: 'Namespaced', schema: z.object(fields) });
}

export const ControlPlane = minimal(
  'controlplane.cluster.x-k8s.io/v1beta2',
  'TestControlPlane',
  'testcontrolplanes',
);
// No rule would guess this plural.
export const Infrastructure = minimal('infrastructure.cluster.x-k8s.io/v1beta2', 'TestCluster', 'testsites');

/** Just enough of other projects' CRDs for an API server to store their objects. */
export const capiCrds = (version = 'v1beta2') =>
  [
    minimal(`cluster.x-k8s.io/${version}`, 'Cluster', 'clusters'),
    minimal(`cluster.x-k8s.io/${version}`, 'ClusterClass', 'clusterclasses'),
  ].map(crdOf);

export const fleetCrds = () =>
  [
    minimal('fleet.cattle.io/v1alpha1', 'Cluster', 'clusters'),
    minimal('fleet.cattle.io/v1alpha1', 'ClusterGroup', 'clustergroups'),
    minimal('fleet.cattle.io/v1alpha1', 'BundleNamespaceMapping', 'bundlenamespacemappings', {
      bundleSelector: atomic,
      namespaceSelector: atomic,
    }),
  ].map(crdOf);

export const READY = { initialization: { controlPlaneInitialized: true } };
export const matching = (matchLabels) => ({ matchLabels });
export const NONE = matching({ matches: 'nothing' });
export const topology = (name, namespace) => ({
  topology: { classRef: { name, namespace }, version: 'v1.34.0' },
});
export const referenceTo = ({ group, kind }, name) => ({ apiGroup: group, kind, name });

export function capiCluster(key, { spec = {}, ...metadata } = {}) {
  const [namespace, name] = key.split('/');
  return {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'Cluster',
    metadata: { name, namespace, ...metadata },
    spec: { paused: false, ...spec },
  };
}

export function clusterClass(key, metadata = {}) {
  const [namespace, name] = key.split('/');
  const template = (kind) => ({
    templateRef: { apiVersion: `${kind.group}/v1beta2`, kind: `${kind.kind}Template`, name },
  });
  return {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'ClusterClass',
    metadata: { name, namespace, ...metadata },
    spec: { controlPlane: template(ControlPlane), infrastructure: template(Infrastructure) },
  };
}

export function addonConfig(cluster = {}, rest = {}) {
  const on = { patchResource: true, setOwnerReferences: true };
  return {
    apiVersion: 'addons.cluster.x-k8s.io/v1alpha1',
    kind: 'FleetAddonConfig',
    metadata: { name: 'fleet-addon-config' },
    spec: {
      cluster: { ...on, applyClassGroup: true, selector: NONE, namespaceSelector: NONE, ...cluster },
      clusterClass: on,
      ...rest,
    },
  };
}

export async function createReadyCluster(box, key, options = {}) {
  await box.apply(capiCluster(key, options));
  return box.patchStatus(CapiCluster, key, READY);
}

export async function importedKeys(box) {
  return (await box.list(FleetCluster)).map(keyOf).sort();
}

/** How many watches the API server itself has open, on resources whose labels in its metrics match. */
export async function openWatches(box, pattern) {
  return (await serverMetrics(box.plane))
    .filter((line) => /^apiserver_longrunning_requests.*verb="WATCH"/.test(line) && pattern.test(line))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
