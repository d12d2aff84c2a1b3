import type * as k8s from '@kubernetes/client-node';
import type {
  Builtin,
  CustomResourceDefinition,
  Deployment,
  KubeObject,
  Service,
} from '../../../streams/index.ts';

/** What a watch on a member keeps of a delivered object. */
export interface DeliveredObject extends KubeObject {
  readonly isPending?: boolean;
}

/** Watch projections for the kinds whose status shows availability. Any other is available once applied. */
export const AVAILABILITY_PROJECTIONS: ReadonlyMap<string, (object: KubeObject) => DeliveredObject> = new Map(
  [
    projectionFor('Deployment.apps', ({ metadata, spec, status = {} }: Deployment) => {
      const { replicas = 0, updatedReplicas = 0, availableReplicas = 0, unavailableReplicas = 0 } = status;
      return (
        status.observedGeneration === metadata.generation &&
        unavailableReplicas === 0 &&
        // While old pods remain, the available ones may be those.
        [replicas, updatedReplicas, availableReplicas].every((count) => count === (spec?.replicas ?? 1))
      );
    }),
    projectionFor(
      'StatefulSet.apps',
      ({ metadata, spec, status }: Builtin<k8s.V1StatefulSet>) =>
        status?.observedGeneration === metadata.generation &&
        (status?.availableReplicas ?? 0) === (spec?.replicas ?? 1) &&
        status?.currentReplicas === status?.updatedReplicas &&
        status?.currentRevision === status?.updateRevision,
    ),
    projectionFor(
      'DaemonSet.apps',
      ({ metadata, status }: Builtin<k8s.V1DaemonSet>) =>
        status?.observedGeneration === metadata.generation &&
        (status?.numberAvailable ?? 0) === status?.desiredNumberScheduled &&
        (status.updatedNumberScheduled ?? 0) === status.currentNumberScheduled,
    ),
    projectionFor('Service', ({ spec, status }: Service) => {
      const [first] = status?.loadBalancer?.ingress ?? [];
      return spec?.type !== 'LoadBalancer' || Boolean(first?.ip || first?.hostname);
    }),
    projectionFor('CustomResourceDefinition.apiextensions.k8s.io', ({ status }: CustomResourceDefinition) =>
      ['Established', 'NamesAccepted'].every((wanted) =>
        status?.conditions?.some(({ type, status }) => type === wanted && status === 'True'),
      ),
    ),
    projectionFor(
      'PodDisruptionBudget.policy',
      ({ metadata, status }: Builtin<k8s.V1PodDisruptionBudget>) => {
        const expected = status?.disruptionsAllowed ? 'SufficientPods' : 'InsufficientPods';
        return (
          status?.observedGeneration === metadata.generation &&
          status?.conditions?.find(({ type }) => type === 'DisruptionAllowed')?.reason === expected
        );
      },
    ),
  ],
);

function projectionFor<T extends KubeObject>(
  groupKind: string,
  isAvailable: (object: T) => boolean,
): [string, (object: KubeObject) => DeliveredObject] {
  return [groupKind, (object) => ({ metadata: object.metadata, isPending: !isAvailable(object as T) })];
}
