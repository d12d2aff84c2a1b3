import { expect, test } from '@jest/globals';
import { findCondition } from 'kube-weir';
import { Deployment, Secret, Service } from 'kube-weir/kinds';
import { matchers, simulate } from 'kube-weir/testing';
import { HTTPRoute, WebApp } from '../src/kinds.ts';
import { program } from '../src/program.ts';

expect.extend(matchers);

const config = { webApp: { domain: 'example.org', gateway: { namespace: 'edge', name: 'public' } } };
const shop = (spec = {}) => ({ metadata: { name: 'shop' }, spec: { image: 'shop:1', ...spec } });
const rolledOut = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const reasonIn = (world) => findCondition(world.get(WebApp, 'shop').status.conditions, 'Ready').reason;

test('is Ready once its Deployment has rolled out', async () => {
  await using world = simulate(program, { config });
  await world.put(WebApp, shop());
  expect(reasonIn(world)).toBe('RollingOut');
  await world.patchStatus(Deployment, 'shop', rolledOut);
  expect(reasonIn(world)).toBe('Ready');
});

test('waits for its Secret, and rolls on its data but not on its labels', async () => {
  await using world = simulate(program, { config });
  await world.put(WebApp, shop({ secretName: 'keys' }));
  expect(reasonIn(world)).toBe('SecretMissing');
  await world.advance('1m');
  await world.put(Secret, { metadata: { name: 'keys' }, stringData: { token: 'a' } });
  await world.advance('1m');
  await world.patch(Secret, 'keys', { metadata: { labels: { team: 'web' } } });
  await world.advance('1m');
  await world.patch(Secret, 'keys', { stringData: { token: 'b' } });
  expect(world.writes(Deployment)).toMatchMarbles('1m c 2m u');
});

test('gets a route when the Gateway API arrives, and loses it when it turns private', async () => {
  await using world = simulate(program, { config, without: [HTTPRoute] });
  await world.put(WebApp, shop({ isPublic: true }));
  await world.patchStatus(Deployment, 'shop', rolledOut);
  expect(reasonIn(world)).toBe('NoGatewayAPI');

  await world.install(HTTPRoute);
  await world.advance('10s');
  expect(world.get(HTTPRoute, 'shop').spec.hostnames).toEqual(['shop.default.example.org']);

  await world.patch(WebApp, 'shop', { spec: { isPublic: false } });
  expect(world.list(HTTPRoute)).toEqual([]);
  expect(world.get(WebApp, 'shop').status.url).toBeUndefined();
});

test('leaves alone a Service that someone else made', async () => {
  await using world = simulate(program, { config });
  await world.put(Service, { metadata: { name: 'shop' }, spec: { ports: [{ port: 1 }] } });
  await world.put(WebApp, shop());
  expect(reasonIn(world)).toBe('NotOwned');
  expect(world.writes(Service)).toEqual([]);
});
