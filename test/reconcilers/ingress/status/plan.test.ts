import { expect, test } from '@jest/globals';
import { statusFor, targetFor } from '../../../../src/reconcilers/ingress/status/plan.ts';
import { addressConfigMap, ingress } from '../../../support/fixtures.ts';

const sources = {
  ingressClass: 'nginx',
  configMap: { namespace: 'n', name: 'c' },
  externalService: { namespace: 'n', name: 's' },
};
const service = {
  spec: { clusterIP: '10.0.0.1', externalIPs: ['192.0.2.3'] },
  status: {
    loadBalancer: { ingress: [{ ip: '192.0.2.2', hostname: 'unused' }, { hostname: 'lb.example.com' }] },
  },
};

test.each([
  ['192.0.2.1', [{ ip: '192.0.2.1' }]],
  [' 192.0.2.1\r\n', [{ ip: '192.0.2.1' }]],
  ['2001:DB8::1', [{ ip: '2001:db8::1' }]],
  ['Edge.Example.com.', [{ hostname: 'edge.example.com' }]],
  ['', [{ ip: '192.0.2.2' }, { hostname: 'lb.example.com' }, { ip: '192.0.2.3' }]],
])('the key %j gives %j', (text, addresses) => {
  expect(targetFor(sources, addressConfigMap(text), service)).toEqual({
    ingressClass: 'nginx',
    addresses,
    origin: expect.objectContaining(
      text ? { kind: 'ConfigMap', key: 'n/c' } : { kind: 'Service', key: 'n/s' },
    ),
  });
});

test.each(['192.0.2.1,192.0.2.2', 'https://edge.example.com', '192.0.2.300', '192.0.2.1:80'])(
  'the key %j is named, and changes nothing',
  (text) => {
    expect(targetFor(sources, addressConfigMap(text), service)).toEqual({
      ingressClass: 'nginx',
      error: expect.objectContaining({ message: expect.stringContaining(text) }),
    });
  },
);

test('an ExternalName Service gives its name alone', () => {
  const spec = { type: 'ExternalName', externalName: 'edge.example.com', externalIPs: ['192.0.2.3'] };
  expect(targetFor(sources, {}, { spec }).addresses).toEqual([{ hostname: 'edge.example.com' }]);
});

test('a pending load balancer leaves status alone, and an empty address has its reason', () => {
  const targetOf = (type) => targetFor(sources, {}, { spec: { type } });
  expect(targetOf('LoadBalancer').addresses).toBeUndefined();
  expect(targetOf('LoadBalancer').error.message).toContain('still waiting for its load balancer');
  expect(targetOf('ClusterIP')).toMatchObject({
    addresses: [],
    whyEmpty: expect.stringContaining('Service n/s gives no address'),
  });
});

test('the class annotation wins over the field', () => {
  const target = { ingressClass: 'nginx', addresses: [{ ip: '192.0.2.1' }] };
  const annotated = (className, annotation) =>
    ingress('a', { className, annotations: { 'kubernetes.io/ingress.class': annotation } });
  expect(statusFor(annotated('nginx', 'other'), target)).toBeUndefined();
  expect(statusFor(annotated('other', 'nginx'), target)).toEqual({
    loadBalancer: { ingress: target.addresses },
  });
});
