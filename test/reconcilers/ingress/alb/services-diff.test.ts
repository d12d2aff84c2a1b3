import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseService } from '../../../../src/reconcilers/ingress/alb/services/manifest.ts';
import { planService } from '../../../../src/reconcilers/ingress/alb/services/plan.ts';
import { placeholderSettings } from '../../../../src/reconcilers/ingress/alb/settings.ts';
import { nlbService } from '../../../support/alb-fixtures.ts';
import { anyTrouble, deploySteps, expectEveryCutToConverge, propertyOptions, trouble } from './steps.ts';
import { StrictAws } from './strict-aws.ts';

const settings = placeholderSettings();
const stack = { cluster: 'test', name: 'default/web', serviceUid: 'uid' };
const PORTS = [53, 80, 443];
const reads = { wantsAttributesOf: new Set(PORTS.map((port) => `default/web:${port}`)) };

function deploy(aws, service) {
  const parsed = parseService(service, settings);
  return deploySteps(
    aws,
    stack,
    async (inputs) => (await planService(parsed, { ...inputs, settings })).model,
    reads,
  );
}

async function deployed(service) {
  const aws = new StrictAws();
  await deploy(aws, service);
  return aws;
}

const anyPort = fc.record({
  port: fc.constantFrom(...PORTS),
  protocols: fc.constantFrom(['TCP'], ['TCP'], ['UDP'], ['TCP', 'UDP']),
});
const anyService = fc
  .record({
    entries: fc.uniqueArray(anyPort, { selector: ({ port }) => port, minLength: 1 }),
    ranges: fc.subarray(['10.0.0.0/8', '10.1.0.0/16', '192.0.2.0/24']),
    certificates: fc.oneof(fc.constant([]), fc.shuffledSubarray(['arn:a', 'arn:b', 'arn:c'])),
    scheme: fc.constantFrom('internal', 'internal', 'internal', 'internet-facing'),
    'nlb-target-type': fc.constantFrom('ip', 'ip', 'instance'),
    'backend-protocol': fc.constantFrom('tcp', 'tcp', 'ssl'),
    'healthcheck-protocol': fc.constantFrom('TCP', 'HTTP'),
    'alpn-policy': fc.constantFrom('', 'HTTP2Only'),
    'proxy-protocol': fc.constantFrom('', '*'),
  })
  .map(({ entries, ranges, certificates, ...annotations }) => {
    const ports = entries.flatMap(({ port, protocols }) =>
      protocols.map((protocol) => ({ port, protocol, nodePort: 30_000 + port })),
    );
    return nlbService(
      'web',
      { ...annotations, 'ssl-cert': certificates.join() },
      { ports, loadBalancerSourceRanges: ranges },
    );
  });

const CONNECTIONS = ['TCP', 'UDP'].flatMap((transport) =>
  PORTS.flatMap((port) =>
    ['10.1.0.1', '10.2.0.1', '192.0.2.1', '198.51.100.1'].map((client) => [transport, port, client]),
  ),
);
const answers = (aws, balancer) => CONNECTIONS.map((each) => aws.connect(...each, balancer));

test('at every step, a client that is served before and after is served, and one that is not is kept out', () =>
  fc.assert(
    fc.asyncProperty(anyService, anyService, anyTrouble, async (from, to, given) => {
      const [aws, other] = [await deployed(from), await deployed(to)];
      const [start, goal] = [answers(aws), answers(other)];
      trouble(aws, given);
      aws.afterWrite = () => {
        const all = aws.balancers.map((each) => answers(aws, each));
        const strays = CONNECTIONS.filter((_, at) => {
          const [ends, now] = [[start[at], goal[at]], all.map((each) => each[at])];
          if (ends.every((each) => each === 'closed')) return now.some((each) => each !== 'closed');
          return !ends.includes('closed') && !now.some((each) => ends.includes(each));
        });
        expect(strays).toEqual([]);
      };
      await deploy(aws, to);
      expect(answers(aws)).toEqual(goal);
    }),
    { ...propertyOptions, numRuns: Math.ceil(propertyOptions.numRuns / 2) },
  ));

test('a run that is cut short anywhere converges on the next, forwards or back', () =>
  fc.assert(
    fc.asyncProperty(fc.tuple(anyService, anyService), anyTrouble, (services, given) => {
      const summary = (aws) => ({
        answers: answers(aws),
        schemes: aws.balancers.map(({ Scheme }) => Scheme),
        grants: aws.securityGroups.map(({ grants }) => [...grants.keys()].sort()),
        groups: aws.groups
          .map(
            ({ Protocol, HealthCheckProtocol, attributes }) =>
              `${Protocol} ${HealthCheckProtocol} ${attributes['proxy_protocol_v2.enabled'] ?? false}`,
          )
          .sort(),
        listeners: aws.listeners
          .map(
            ({ Port, Certificates, extras, AlpnPolicy = ['None'] }) =>
              `${Port} ${AlpnPolicy} ${[...new Set([Certificates?.[0].CertificateArn, ...extras.toSorted()])]}`,
          )
          .sort(),
      });
      return expectEveryCutToConverge(services, given, {
        start: () => deployed(services[0]),
        deploy,
        goalOf: deployed,
        summary,
      });
    }),
    { ...propertyOptions, numRuns: Math.ceil(propertyOptions.numRuns / 12) },
  ));
