import { setTimeout as sleep } from 'node:timers/promises';
import { BehaviorSubject, firstValueFrom } from 'rxjs';
import { withLagRetries } from '../../../../src/reconcilers/ingress/alb/aws/retry.ts';
import { alb } from '../../../../src/reconcilers/ingress/alb/index.ts';
import { IngressClassParams } from '../../../../src/reconcilers/ingress/alb/manifests/params.ts';
import { albPipeline } from '../../../../src/reconcilers/ingress/alb/pipeline.ts';
import { TargetGroupBinding } from '../../../../src/reconcilers/ingress/alb/target-group-bindings/kind.ts';
import {
  EndpointSlice,
  Event,
  Ingress,
  IngressClass,
  keyOf,
  Namespace,
  Node,
  Pod,
  Secret,
  Service,
} from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { albClass, albService } from '../../../support/alb-fixtures.ts';
import { StrictAws } from './strict-aws.ts';

const KINDS = {
  EndpointSlice,
  Ingress,
  IngressClass,
  IngressClassParams,
  Namespace,
  Node,
  Pod,
  Secret,
  Service,
  TargetGroupBinding,
};

/** The whole reconciler, between an API server and an AWS account that are both in memory. */
export function createWorld(section = {}) {
  const cluster = memoryCluster();
  const { api } = cluster;
  // The API in memory takes no strategic patch. The only one here adds conditions to a pod.
  const request = api.request.bind(api);
  api.request = (sent) => {
    if (sent.patchType !== 'strategic') return request(sent);
    const conditions = [...(stored(Pod, sent.name).status?.conditions ?? []), ...sent.body.status.conditions];
    return request({ ...sent, patchType: undefined, body: { status: { conditions } } });
  };
  const aws = new StrictAws();
  let [activity, running] = [0, undefined];
  const stored = (kind, name) => api.objects(kind).find(({ metadata }) => metadata.name === name);
  const ingress = (name) => stored(Ingress, name);
  const sameService = ({ kind, metadata }) =>
    kind === 'Service' ? api.objects(Service).find((each) => keyOf(each) === keyOf({ metadata })) : undefined;

  const world = {
    aws,
    cluster,
    ingress,
    service: (name) => stored(Service, name),
    /** All is promises and zero timers here, so a few quiet turns of the timers mean that nothing is left to do. */
    async settle() {
      for (let [quiet, seen] = [0, -1]; quiet < 4; await sleep(2))
        [quiet, seen] = [seen === activity ? quiet + 1 : 0, activity];
    },
    /** `changes` are to the section, and last. */
    restart(changes = {}) {
      world.stop();
      section = { ...section, ...changes };
      const settings = new BehaviorSubject({
        clusterName: 'test',
        vpcId: 'vpc-1',
        debounce: '0s',
        overlap: '0s',
        ...section,
      });
      const runtime = memoryRuntime(alb, { cluster, settings, observe: () => void activity++ });
      world.notices = async () => (await firstValueFrom(runtime.notices$)).map(({ message }) => message);
      running = albPipeline(runtime, {
        aws: withLagRetries(aws.port, [0, 0, 0]),
        close: () => undefined,
      }).subscribe();
      return world.settle();
    },
    /** Like `kubectl apply`. Returns the AWS writes that follow. */
    async apply(...objects) {
      aws.writes = [];
      for (const object of objects) {
        const old = object.kind === 'Ingress' ? ingress(object.metadata.name) : sameService(object);
        const own = Object.entries(old?.metadata.annotations ?? {}).filter(([name]) =>
          name.startsWith('kube-weir.dev/'),
        );
        const annotations = { ...Object.fromEntries(own), ...object.metadata.annotations };
        api.put(KINDS[object.kind], {
          status: old?.status,
          ...object,
          metadata: { ...old?.metadata, ...object.metadata, annotations },
        });
      }
      await (running ? world.settle() : world.restart());
      return aws.writes;
    },
    delete(name, kind = Ingress) {
      const object = stored(kind, name);
      return world.apply({
        ...object,
        kind: kind.kind,
        metadata: { ...object.metadata, deletionTimestamp: 'now' },
      });
    },
    /** Lets an Ingress follow a change of its class or of a setting. */
    release(name) {
      const { metadata, spec } = ingress(name);
      const annotations = { ...metadata.annotations, 'kube-weir.dev/alb-release': 'true' };
      return world.apply({ kind: 'Ingress', metadata: { ...metadata, annotations }, spec });
    },
    /** The Warnings about an object, as one text. */
    warnings: (name) =>
      api
        .objects(Event)
        .flatMap(({ type, involvedObject, message }) =>
          type === 'Warning' && involvedObject.name === name ? message : [],
        )
        .join('\n'),
    /** The rules of a security group whose name starts so. */
    grants: (start) =>
      [...aws.securityGroups.find(({ GroupName }) => GroupName.startsWith(start)).grants.keys()].sort(),
    stop() {
      running?.unsubscribe();
      running = undefined;
    },
  };
  api.put(IngressClass, albClass());
  for (const name of ['web', 'api']) api.put(Service, albService(name));
  return world;
}
