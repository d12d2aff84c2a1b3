import { afterEach, expect, jest, test } from '@jest/globals';
import { nginx } from '../../../../src/reconcilers/ingress/nginx/index.ts';
import { nginxPipeline } from '../../../../src/reconcilers/ingress/nginx/pipeline.ts';
import { ConfigMap, Ingress, IngressClass } from '../../../../src/streams/index.ts';
import { memoryCluster, memoryRuntime } from '../../../../src/testing/index.ts';
import { ingressClass, route } from '../../../support/nginx.ts';

afterEach(() => jest.useRealTimers());

test('a host runs for its own Ingresses and for the ConfigMap, and for nothing else', async () => {
  jest.useFakeTimers();
  const cluster = memoryCluster();
  const { api } = cluster;
  const configMap = { namespace: 'edge', name: 'config' };
  const setKeys = (data) => api.put(ConfigMap, { metadata: configMap, data });
  const web = (host, options = {}) => route('web', host, [['Prefix', '/', 'web']], options);
  api.put(IngressClass, ingressClass());
  setKeys({});

  // A dry run, so that no NGINX starts.
  const runtime = memoryRuntime(nginx, { cluster, settings: { configMap, dryRun: true } });
  const hosts = [];
  const running = nginxPipeline(runtime).subscribe(({ key }) => hosts.push(key));
  async function runsAfter(edit) {
    edit();
    await jest.advanceTimersByTimeAsync(1000);
    return hosts.splice(0).sort();
  }

  const unrelated = {
    ...web('a', { annotations: { 'example.com/note': 'x' } }),
    status: { loadBalancer: {} },
  };
  expect(await runsAfter(() => undefined)).toEqual(['*']);
  expect(await runsAfter(() => api.put(Ingress, web('a')))).toEqual(['a']);
  expect(await runsAfter(() => api.put(Ingress, unrelated))).toEqual([]);
  expect(await runsAfter(() => setKeys({ 'external-status-address': '192.0.2.1' }))).toEqual([]);
  expect(await runsAfter(() => setKeys({ hsts: 'true' }))).toEqual(['*', 'a']);
  expect(await runsAfter(() => api.put(Ingress, web('b')))).toEqual(['a', 'b']);
  expect(await runsAfter(() => api.remove(IngressClass, { name: 'nginx' }))).toEqual([]);
  expect(await runsAfter(() => api.put(IngressClass, ingressClass('nginx', 'example.com/other')))).toEqual([
    'b',
  ]);
  expect(await runsAfter(() => setKeys({}))).toEqual(['*']);
  running.unsubscribe();
});
