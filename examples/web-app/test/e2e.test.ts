import { expect, test } from '@jest/globals';
import { configKindOf, crdOf, defineCustomKind, installCrd } from 'kube-weir';
import { Deployment, Secret } from 'kube-weir/kinds';
import { deployOperator, startControlPlane } from 'kube-weir/testing';
import * as z from 'zod';
import { HTTPRoute, WebApp } from '../src/kinds.ts';
import { program } from '../src/program.ts';

/** A stand-in for the Gateway API's own CRD. */
function routeCrd() {
  const crd = crdOf(
    defineCustomKind({
      apiVersion: 'gateway.networking.k8s.io/v1',
      kind: 'HTTPRoute',
      plural: 'httproutes',
      scope: 'Namespaced',
      schema: z.object({ spec: z.looseObject({}) }),
    }),
  );
  const annotations = { 'api-approved.kubernetes.io': 'unapproved, for a test' };
  return { ...crd, metadata: { ...crd.metadata, annotations } };
}

test('deploys an app under its own manifests, rolls it on a Secret, and routes to it', async () => {
  await using plane = await startControlPlane();
  await using operator = await deployOperator(plane, { command: ['node', 'dist/main.js'] });
  const { client } = operator;
  const webApp = { domain: 'example.org', gateway: { namespace: 'edge', name: 'public' } };
  await client.apply(configKindOf(program), { metadata: { name: 'default' }, spec: { webApp } });

  const spec = { image: 'shop:1', secretName: 'keys', isPublic: true, resources: { limits: { cpu: '0.5' } } };
  await expect(client.apply(WebApp, { metadata: { name: 'a.b' }, spec })).rejects.toThrow('suit a Service');
  await client.apply(Secret, { metadata: { name: 'keys' }, stringData: { token: 'a' } });
  await client.apply(WebApp, { metadata: { name: 'shop' }, spec });
  const checksumOf = ({ spec }) => spec.template.metadata.annotations['example.com/secret-checksum'];
  const first = checksumOf(await client.waitFor(Deployment, 'shop'));

  await client.patch(Secret, 'keys', { stringData: { token: 'b' } });
  const { metadata } = await client.waitFor(Deployment, 'shop', (found) => checksumOf(found) !== first);
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await client.patchStatus(Deployment, 'shop', { observedGeneration: metadata.generation, ...counts });

  await installCrd(plane.cluster, routeCrd());
  const { status } = await client.waitFor(WebApp, 'shop', 'Ready');
  expect(status.url).toBe('http://shop.default.example.org');
  expect((await client.get(HTTPRoute, 'shop')).spec.parentRefs).toEqual([webApp.gateway]);
});
