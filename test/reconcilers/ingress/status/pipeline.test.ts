import { expect, test } from '@jest/globals';
import { distinctUntilChanged, NEVER, startWith } from 'rxjs';
import { settingsSchema } from '../../../../src/reconcilers/ingress/nginx/settings.ts';
import { ingressStatus } from '../../../../src/reconcilers/ingress/status/index.ts';
import { ConfigMap, Ingress, IngressClass } from '../../../../src/streams/index.ts';
import { marbles, memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { keys } from '../../../support/changes.ts';
import { addressConfigMap, ingress } from '../../../support/fixtures.ts';
import { ingressClass, master, minion, route } from '../../../support/nginx.ts';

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

test('beside NGINX, an Ingress with no address wakes only once it is accepted', () =>
  marbles(({ cold, expectObservable }) => {
    const cluster = memoryCluster();
    const { api } = cluster;
    const paths = [['Prefix', '/', 'web']];
    const status = { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } };
    api.put(IngressClass, ingressClass());
    api.put(ConfigMap, addressConfigMap('192.0.2.1'));
    api.put(Ingress, { ...route('settled', 'a.test', paths), status });
    api.put(Ingress, minion('tea', 'b.test', paths));
    cold('--1-2-3-4', {
      1: () => api.put(Ingress, route('refused', 'c.test', paths, { annotations: { hsts: '?' } })),
      2: () => api.put(Ingress, { ...master('cafe', 'b.test'), status }),
      // The master keeps its last valid config, so a new minion is still accepted.
      3: () =>
        api.put(Ingress, { ...master('cafe', 'b.test', { annotations: { 'lb-method': '?' } }), status }),
      4: () => api.put(Ingress, minion('coffee', 'b.test', [['Prefix', '/coffee', 'web']])),
    }).subscribe((edit) => edit());

    const runtime = memoryRuntime(ingressStatus, {
      cluster,
      settings: { configMap: { namespace: 'default', name: 'nginx-config' } },
    });
    const settingsOf = () => NEVER.pipe(startWith(settingsSchema.parse({})));
    const woken$ = ingressStatus
      .run({ ...runtime, settingsOf, reconcile: keys })
      .pipe(distinctUntilChanged());
    expectObservable(woken$, '^ 20ms !').toBe('----t---c', { t: 'default/tea', c: 'default/coffee' });
  }));
