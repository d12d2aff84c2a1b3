// A rolling deploy behind load balancers. It stands in for the kubelet, and for the health checks that moto lacks.
import { firstValueFrom } from 'rxjs';
import { defineKind, Pod } from '../../src/streams/index.ts';
import { eventually } from './eventually.ts';

export const ROLLOUT_CONTROLLERS = [
  'deployment-controller',
  'replicaset-controller',
  'endpointslice-controller',
];
const Deployment = defineKind('apps/v1', 'Deployment', 'deployments', 'Namespaced');

/** A new target is `initial` until `pass` is called. `fewest` is the least healthy targets that a deregistration left. */
export function slowHealthChecks(aws) {
  const groups = new Map();
  const health = {
    fewest: Infinity,
    pass: () => groups.forEach((targets) => targets.forEach((_, id) => targets.set(id, true))),
    count: (isHealthy) =>
      [...groups.values()].flatMap((targets) => [...targets.values()]).filter((each) => each === isHealthy)
        .length,
  };
  aws.rewrite = (name, params, answer) => {
    const targets = name.includes('Target') && groups.getOrInsert(params.TargetGroupArn, new Map());
    const ids = Object.entries(params).flatMap(([key, id]) =>
      /^Targets\.member\.\d+\.Id$/.test(key) ? id : [],
    );
    if (name === 'RegisterTargets') for (const id of ids) targets.getOrInsert(id, false);
    if (name === 'DeregisterTargets') {
      for (const id of ids) targets.delete(id);
      health.fewest = Math.min(health.fewest, [...targets.values()].filter(Boolean).length);
    }
    if (name !== 'DescribeTargetHealth') return answer;
    return answer.replace(/<member>.*?<\/member>/gs, (member) =>
      targets.get(/<Id>(.*?)</.exec(member)?.[1]) ? member : member.replace('>healthy<', '>initial<'),
    );
  };
  return health;
}

export function appDeployment(namespace, version, replicas, maxSurge) {
  const labels = { app: 'rolled' };
  const spec = {
    nodeName: 'one',
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'app', image: `app:${version}` }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'rolled', namespace },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      strategy: { rollingUpdate: { maxSurge, maxUnavailable: 0 } },
      template: { metadata: { labels }, spec },
    },
  };
}

/** Applies the Deployment, and starts its pods until all are of its version and ready. `each` runs between rounds. */
export async function rollOut(box, deployment, each = () => undefined) {
  const { namespace, name } = deployment.metadata;
  const version = Number(deployment.spec.template.spec.containers[0].image.split(':')[1]);
  let started = 0;
  const start = async ({ metadata, spec, status }) => {
    const isTrue = (wanted) =>
      status.conditions?.some(({ type, status }) => type === wanted && status === 'True');
    const isReady = (spec.readinessGates ?? []).every(({ conditionType }) => isTrue(conditionType));
    if (status.podIP && isReady === !!isTrue('Ready')) return;
    const podIP = status.podIP ?? `10.0.${100 + version}.${++started}`;
    const conditions = [
      ...(status.conditions ?? []).filter(({ type }) => !type.endsWith('Ready')),
      { type: 'ContainersReady', status: 'True' },
      { type: 'Ready', status: isReady ? 'True' : 'False' },
    ];
    const next = {
      metadata: { resourceVersion: metadata.resourceVersion },
      status: { phase: 'Running', podIP, podIPs: [{ ip: podIP }], conditions },
    };
    // The version makes this fail if a gate has opened meanwhile. The next round sees that.
    await firstValueFrom(
      box.plane.cluster.api.request({
        verb: 'patch',
        kind: Pod,
        namespace,
        name: metadata.name,
        subresource: 'status',
        body: next,
      }),
    );
  };
  await box.apply(deployment);
  const isDone = async () => {
    for (const pod of await box.list(Pod, { namespace })) await start(pod);
    await each();
    const { metadata, spec, status } = await box.get(Deployment, `${namespace}/${name}`);
    const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
    return (
      status.observedGeneration === metadata.generation && counts.every((count) => count === spec.replicas)
    );
  };
  await eventually(isDone, { everyMs: 200, timeoutMs: 100_000 });
}
