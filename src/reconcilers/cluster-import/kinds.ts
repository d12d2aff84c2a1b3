import * as z from 'zod';
import {
  defineCustomKind,
  defineKind,
  type Kind,
  type KubeObject,
  type LabelSelector,
  type ObjectOf,
} from '../../streams/index.ts';
import { addonSpecSchema, type ClusterOptions } from './settings.ts';

export const ADDON_CONFIG_NAME = 'fleet-addon-config';

export const FleetAddonConfig = defineCustomKind({
  checkedBy: 'reconciler',
  apiVersion: 'addons.cluster.x-k8s.io/v1alpha1',
  kind: 'FleetAddonConfig',
  plural: 'fleetaddonconfigs',
  scope: 'Cluster',
  storeDefaults: false,
  schema: z.object({ spec: addonSpecSchema, status: z.looseObject({}).optional() }).meta({
    'x-kubernetes-validations': [
      {
        rule: `self.metadata.name == '${ADDON_CONFIG_NAME}'`,
        message: `the name must be ${ADDON_CONFIG_NAME}`,
      },
    ],
  }),
});
export type FleetAddonConfig = ObjectOf<typeof FleetAddonConfig>;

const FLEET = 'fleet.cattle.io/v1alpha1';

export type TemplateValues = Partial<
  Record<'Cluster' | 'ControlPlane' | 'InfrastructureCluster', KubeObject>
>;

export interface FleetCluster extends KubeObject {
  spec?: Partial<
    Pick<ClusterOptions, 'agentNamespace' | 'agentEnvVars' | 'agentTolerations' | 'hostNetwork'>
  > & {
    kubeConfigSecret?: string;
    clientID?: string;
    paused?: boolean;
    templateValues?: TemplateValues;
  };
}
export const FleetCluster: Kind<FleetCluster> = defineKind(FLEET, 'Cluster', 'clusters', 'Namespaced');

export interface ClusterGroup extends KubeObject {
  spec?: { selector?: LabelSelector };
}
export const ClusterGroup: Kind<ClusterGroup> = defineKind(
  FLEET,
  'ClusterGroup',
  'clustergroups',
  'Namespaced',
);

export interface BundleNamespaceMapping extends KubeObject {
  bundleSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
}
export const BundleNamespaceMapping: Kind<BundleNamespaceMapping> = defineKind(
  FLEET,
  'BundleNamespaceMapping',
  'bundlenamespacemappings',
  'Namespaced',
);
