import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  ANNOTATIONS,
  INGRESS_NGINX,
  NGINX_ORG,
} from '../../src/reconcilers/ingress/nginx/dialects/annotations.ts';
import { Ingress } from '../../src/streams/index.ts';
import { times } from '../support/client.ts';
import { eventually } from '../support/eventually.ts';
import { addressConfigMap } from '../support/fixtures.ts';
import { ingressClass, installPolicyCrd, route } from '../support/nginx.ts';
import { podNetworkNeeds, startPodNetwork } from '../support/pod-network.ts';
import { startSandbox } from '../support/sandbox.ts';
import { describeWith } from '../support/suite.ts';
import { commonObjects, ingressesOf, toolsFor } from './nginx/cases.ts';
import { configMapTests, CONFIG_MAP, keysInTests } from './nginx/config-map.ts';
import * as guards from './nginx/guards.ts';
import * as org from './nginx/nginx-org.ts';
import * as routing from './nginx/routing.ts';
import * as transport from './nginx/transport.ts';

const all = Object.entries({ routing, guards, transport, org }).flatMap(([topic, { cases }]) =>
  cases.map((each, position) => {
    const host = `${topic}${position}.test`;
    return { ...each, name: `${topic}: ${each.title}`, host, written: ingressesOf(each, host) };
  }),
);

test('each annotation that is implemented is in a case', () => {
  const used = new Set(
    all.flatMap(({ written }) => written.flatMap(({ metadata }) => Object.keys(metadata.annotations))),
  );
  const names = [...ANNOTATIONS.keys()].filter((name) =>
    [INGRESS_NGINX, NGINX_ORG].some((prefix) => name.startsWith(prefix)),
  );
  // It needs the ConfigMap, and is tested with that.
  expect(names.filter((name) => !used.has(name))).toEqual([`${INGRESS_NGINX}enable-global-auth`]);
  expect(keysInTests.missing).toEqual([]);
});

describeWith(podNetworkNeeds(), 'Annotations, on a class of ingress-nginx', () => {
  const world = {};

  beforeAll(async () => {
    const [box, net] = await Promise.all([
      startSandbox({ sections: ['nginx', 'ingressStatus'] }),
      startPodNetwork(),
    ]);
    Object.assign(world, { box, net });
    await Promise.all([box.namespace('other'), installPolicyCrd(box)]);
    const ingresses = all.flatMap(({ written }) => written);
    const { true: older = [], false: younger = [] } = Object.groupBy(ingresses, ({ spec }) => !!spec.isOlder);
    const create = ({ spec: { isOlder: _, ...spec }, ...rest }) => box.create(Ingress, { ...rest, spec });
    const stamps = await Promise.all(
      older.map(async (each) => Date.parse((await create(each)).metadata.creationTimestamp)),
    );
    const named = all.flatMap(({ objects = [] }) => (typeof objects === 'function' ? objects(net) : objects));
    await box.apply([
      ingressClass('nginx', 'k8s.io/ingress-nginx'),
      addressConfigMap('198.51.100.1'),
      route('echo', 'echo.test', [['Prefix', '/', 'a']]),
      ...commonObjects(net),
      ...named,
    ]);
    // An Ingress's age is known to the second.
    await eventually(() => Date.now() >= Math.max(...stamps) + 1000);
    await times(younger.length, (position) => create(younger[position]));
    world.section = {
      ingressClass: 'nginx',
      configMap: CONFIG_MAP,
      targetGrants: [{ namespaces: ['default'], targets: ['other/auth', '192.0.2.4'] }],
    };
    await box.configure({ nginx: world.section });
    world.weir = await box.startWeir({
      args: [...net.args, '--nginx-extra-http-ports=8001', '--nginx-extra-https-ports=8444'],
      env: { TMPDIR: net.folder },
    });
    await world.weir.ready();
  });
  afterAll(async () => {
    await world.box?.stop();
    await world.net?.stop();
  });

  // No waiting here: a ready replica serves everything.
  describe('each has its effect', () => {
    test.concurrent.each(all)('$name', ({ check, host }) => check(toolsFor(world, host)));
  });

  describe('the ConfigMap', () => configMapTests(world));
});
