import type { Labels, Node, Pod } from '../../../../streams/index.ts';
import type { Endpoint } from '../../groups/index.ts';
import { GATE, isConditionTrue } from '../gates/conditions.ts';

const EXCLUDING_LABELS = [
  'node-role.kubernetes.io/master',
  'node.kubernetes.io/exclude-from-external-load-balancers',
  'alpha.service-controller.kubernetes.io/exclude-balancer',
];

/** A pod's address or a node's instance, and a port. */
export interface Target {
  readonly id: string;
  readonly port: number;
  /** The node that a pod runs on. */
  readonly node?: string;
  /** Its pod, if that has a target-health readiness gate. */
  readonly gated?: Pod;
}

export function idOf({ id, port }: Target): string {
  return `${id} ${port}`;
}

/** All that the cache keeps of a Pod. */
export function gatesAndReadiness({
  metadata: { name, namespace, uid, resourceVersion },
  spec,
  status,
}: Pod): Pod {
  const metadata = { name, namespace, uid, resourceVersion };
  const readinessGates = spec?.readinessGates?.filter(({ conditionType }) => conditionType.startsWith(GATE));
  const conditions = status?.conditions
    ?.filter(({ type, status }) => status === 'True' && (type === 'ContainersReady' || type.startsWith(GATE)))
    .map(({ type, status }) => ({ type, status }));
  return {
    metadata,
    spec: readinessGates?.length ? { containers: [], readinessGates } : undefined,
    status: { conditions },
  };
}

/** All that the cache keeps of a Node. */
export function instanceAndReadiness({
  metadata: { name, uid, resourceVersion, labels },
  spec,
  status,
}: Node): Node {
  const conditions = status?.conditions
    ?.filter(({ type }) => type === 'Ready')
    .map(({ type, status }) => ({ type, status }));
  return {
    metadata: { name, uid, resourceVersion, labels },
    spec: { providerID: spec?.providerID, taints: spec?.taints },
    status: { conditions },
  };
}

export function readinessOf(node: Node | undefined): string | undefined {
  return node?.status?.conditions?.[0]?.status;
}

export function instanceOf({ spec }: Node): string | undefined {
  return /\/(i-[^/]+)$/.exec(spec?.providerID ?? '')?.[1];
}

export interface PodEndpoint {
  readonly endpoint: Endpoint;
  readonly pod?: Pod;
  readonly nodeReadiness?: string;
}

/** A pod counts once its containers are ready, or its gate could never open. Pods on lost nodes are a fallback. */
export function podTargets(candidates: readonly PodEndpoint[]): Target[] {
  const runsOn = ({ endpoint, pod, nodeReadiness }: PodEndpoint, readiness: string): boolean =>
    !endpoint.isTerminating &&
    !!pod &&
    isConditionTrue(pod, 'ContainersReady') &&
    nodeReadiness === readiness;
  const ready = candidates.filter((each) => each.endpoint.isReady || runsOn(each, 'True'));
  const chosen = ready.length > 0 ? ready : candidates.filter((each) => runsOn(each, 'Unknown'));
  return chosen.map(({ endpoint: { address, port, node }, pod }) => ({
    id: address,
    port,
    node,
    gated: pod?.spec && pod,
  }));
}

/** The instance and readiness of a node that may be a target. */
export function asInstance(
  node: Node,
  isSelected: (labels: Labels) => boolean,
): { id: string; readiness?: string } | undefined {
  const { labels = {} } = node.metadata;
  const isExcluded =
    EXCLUDING_LABELS.some((label) => Object.hasOwn(labels, label)) ||
    labels['eks.amazonaws.com/compute-type'] === 'fargate' ||
    node.spec?.taints?.some(
      ({ key, effect }) =>
        key === 'ToBeDeletedByClusterAutoscaler' ||
        (key === 'karpenter.sh/disrupted' && effect === 'NoSchedule'),
    );
  const id = instanceOf(node);
  return id && isSelected(labels) && !isExcluded ? { id, readiness: readinessOf(node) } : undefined;
}

export function nodeTargets(instances: readonly ReturnType<typeof asInstance>[], port: number): Target[] {
  const withReadiness = (readiness: string): Target[] =>
    instances.flatMap((each) => (each?.readiness === readiness ? { id: each.id, port } : []));
  return withReadiness('True').length > 0 ? withReadiness('True') : withReadiness('Unknown');
}
