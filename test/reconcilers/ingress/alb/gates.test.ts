import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { firstValueFrom } from 'rxjs';
import { alb } from '../../../../src/reconcilers/ingress/alb/index.ts';
import { TargetGroupBinding } from '../../../../src/reconcilers/ingress/alb/target-group-bindings/kind.ts';
import { parse, Pod } from '../../../../src/streams/index.ts';
import {
  albClass,
  albIngress,
  albService,
  classParams,
  nlbService,
  podSlice,
} from '../../../support/alb-fixtures.ts';
import { createWorld } from './world.ts';

const GATE = 'target-health.elbv2.k8s.aws/';
const SECTION = {
  services: true,
  injectReadinessGates: true,
  targetGroupBindings: [{ namespaces: ['*'], targetGroups: ['*'] }],
};
const selector = { app: 'web' };
const web = albService('web', {}, { selector });

let world, aws;
beforeEach(() => {
  ({ aws } = world = createWorld(SECTION));
  for (const TargetType of ['ip', 'instance'])
    aws.CreateTargetGroup({ Name: TargetType, VpcId: 'vpc-1', TargetType });
});
afterEach(() => world.stop());

const pod = (...gates) => ({
  kind: 'Pod',
  metadata: { namespace: 'default', name: 'a', labels: selector },
  spec: { containers: [], readinessGates: gates.map((name) => ({ conditionType: GATE + name })) },
});
const binding = (name, targetGroupName = 'ip') => ({
  kind: 'TargetGroupBinding',
  metadata: { namespace: 'default', name },
  spec: { targetGroupName, serviceRef: { name: 'web', port: 80 } },
});

async function injected(given = pod(), section = {}, reconcilerDryRun = false) {
  const live = {
    get: (kind, name) => firstValueFrom(world.cluster.get(kind, name)),
    list: (kind, query) => firstValueFrom(world.cluster.list(kind, query)),
  };
  const settings = parse(alb.settings, { clusterName: 'test', vpcId: 'vpc-1', ...SECTION, ...section });
  const { spec } = (await alb.webhooks[0].handle(given, { settings, reconcilerDryRun, live })) ?? given;
  return spec.readinessGates.map(({ conditionType }) => conditionType.slice(GATE.length));
}
const opened = () =>
  world.cluster.api.writes
    .filter(({ kind }) => kind === Pod)
    .flatMap(({ body }) => body.status.conditions.map(({ type }) => type.slice(GATE.length)));

const forward = {
  type: 'forward',
  forwardConfig: { targetGroups: [{ serviceName: 'web', servicePort: 80 }] },
};
test.each([
  ['an Ingress', [web, albIngress('i'), albIngress('j')], ['web']],
  [
    'an action',
    [web, albIngress('i', { 'actions.to': forward }, { paths: { '/': 'to:use-annotation' } })],
    ['web'],
  ],
  [
    'a class with ip targets',
    [
      web,
      classParams('p', { targetType: 'ip' }),
      albClass('alb', 'p'),
      albIngress('i', { 'target-type': '' }),
    ],
    ['web'],
  ],
  ['its own load balancer', [nlbService('web', {}, { selector })], ['web']],
  ['a binding', [web, binding('b')], ['b']],
  ['a binding whose name is too long for a gate', [web, binding('b'.repeat(64))], ['web']],
  ['a binding of instances', [web, binding('b', 'instance')], []],
  [
    'instance targets',
    [
      albService('web', { 'target-type': 'instance' }, { selector, ports: [{ port: 80, nodePort: 30_000 }] }),
      albIngress('i'),
    ],
    [],
  ],
  ['an Ingress that was never accepted', [web, albIngress('i', { scheme: 'bad' })], []],
  ["another controller's Ingress", [web, albIngress('i', {}, { className: 'nginx' })], []],
  ['a Service without a selector', [albIngress('i')], []],
])('a pod behind %s gets its gates', async (_, objects, gates) => {
  await world.apply(...objects);
  expect(await injected()).toEqual(gates);
});

test('a pod keeps its own gates, and gets none while nothing would open them', async () => {
  await world.apply(web, albIngress('i'));
  expect([await injected(pod('own')), await injected(pod('web'))]).toEqual([['own', 'web'], ['web']]);
  expect(await injected(pod(), { injectReadinessGates: false })).toEqual([]);
  expect(await injected(pod(), {}, true)).toEqual([]);
});

test("a Service's gate waits for all its target groups", async () => {
  await world.apply(nlbService('web'), albIngress('i'), podSlice('web', { a: '10.0.0.1' }));
  await world.apply(pod('web'));
  aws.groups.at(-1).targets[0].State = 'healthy';
  await world.restart();
  expect(opened()).toEqual([]);
  aws.passHealthChecks();
  await world.restart();
  expect(opened()).toContain('web');
});

test("a gate opens once its Ingress or binding has gone, but not while AWS cannot be read, and upstream's never", async () => {
  const upstream = 'k8s-default-web-0123456789';
  await world.apply(albIngress('i'), binding('b'), podSlice('web', { a: '10.0.0.1' }));
  await world.apply(pod('web', 'b', upstream));
  world.cluster.api.remove(TargetGroupBinding, { namespace: 'default', name: 'b' });
  await world.settle();
  aws.throttles = () => true;
  await world.restart();
  expect(new Set(opened())).toEqual(new Set(['b']));
  aws.throttles = () => false;
  await world.restart();
  await world.delete('i');
  expect(new Set(opened())).toEqual(new Set(['b', 'web']));
});
