import { expect, test } from '@jest/globals';
import { NEVER, startWith } from 'rxjs';
import { servedBy } from '../../../../src/reconcilers/ingress/nginx/served.ts';
import { settingsSchema } from '../../../../src/reconcilers/ingress/nginx/settings.ts';
import { ingressStatus } from '../../../../src/reconcilers/ingress/status/index.ts';
import { ConfigMap, Ingress, IngressClass } from '../../../../src/streams/index.ts';
import { marbles, memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { keys } from '../../../support/changes.ts';
import { addressConfigMap, ingress } from '../../../support/fixtures.ts';
import { ingressClass } from '../../../support/nginx.ts';

test('an Ingress wakes when its status is wrong, and not for edits, other classes or a missing source', () =>
  marbles(({ cold, expectObservable, flush }) => {
    const cluster = memoryCluster();
    const right = { ...ingress('a'), status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } };
    cluster.api.put(Ingress, right);
    cold('-1-2-3-4-5-6', {
      1: () => cluster.api.put(ConfigMap, addressConfigMap('192.0.2.1')),
      2: () =>
        cluster.api.put(Ingress, { ...right, metadata: { ...right.metadata, labels: { edited: 'yes' } } }),
      3: () => cluster.api.put(Ingress, ingress('b', { className: 'other' })),
      4: () => cluster.api.put(ConfigMap, addressConfigMap('192.0.2.2')),
      5: () => cluster.api.put(Ingress, ingress('c')),
      6: () => cluster.api.remove(ConfigMap, { namespace: 'default', name: 'nginx-config' }),
    }).subscribe((edit) => edit());

    const runtime = memoryRuntime(ingressStatus, {
      cluster,
      settings: { configMap: { namespace: 'default', name: 'nginx-config' } },
    });
    const woken$ = ingressStatus.run({ ...runtime, reconcile: keys });
    expectObservable(woken$, '^ 20ms !').toBe('-------a-c', { a: 'default/a', c: 'default/c' });
    flush();
    expect(cluster.api.openWatches).toBe(0);
  }));

test('beside NGINX, an Ingress with no address wakes only once all its hosts are loaded', () =>
  marbles(({ cold, expectObservable }) => {
    const cluster = memoryCluster();
    const { api } = cluster;
    api.put(IngressClass, ingressClass());
    api.put(ConfigMap, addressConfigMap('192.0.2.1'));
    const runtime = memoryRuntime(ingressStatus, {
      cluster,
      settings: { configMap: { namespace: 'default', name: 'nginx-config' } },
    });
    const [one, two, refused] = ['one', 'two', 'refused'].map((name) => ({
      key: `default/${name}`,
      uid: api.put(Ingress, ingress(name)).metadata.uid,
      hosts: name === 'two' ? 2 : 1,
      isAccepted: name !== 'refused',
    }));
    const load =
      (name, ...ingresses) =>
      () =>
        servedBy(runtime).hosts.edit([[name, { name, ingresses }]]);
    cold('--1-2-3', { 1: load('a', refused, two), 2: load('b', one), 3: load('c', two) }).subscribe((edit) =>
      edit(),
    );

    const settingsOf = () => NEVER.pipe(startWith(settingsSchema.parse({})));
    const woken$ = ingressStatus.run({ ...runtime, settingsOf, reconcile: keys });
    expectObservable(woken$, '^ 20ms !').toBe('----o-t', { o: 'default/one', t: 'default/two' });
  }));
