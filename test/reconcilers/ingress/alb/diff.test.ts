import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { canonicalConditions } from '../../../../src/reconcilers/ingress/alb/canonical.ts';
import {
  countRules,
  fixedResponse,
  forwardsOf,
  handlersOf,
  NOT_FOUND,
  permissionsFor,
  refTo,
} from '../../../../src/reconcilers/ingress/alb/model.ts';
import { TAG } from '../../../../src/reconcilers/ingress/alb/names.ts';
import {
  anyTrouble,
  deploySteps,
  expectEveryCutToConverge,
  propertyOptions as options,
  trouble,
} from './steps.ts';
import { StrictAws } from './strict-aws.ts';

const ROOMY = { rules: 100, targetGroups: 100, listeners: 50, certificates: 25 };
const deploy = (aws, model) => deploySteps(aws, { cluster: 'test', name: 'shop' }, () => model);

async function deployed(model, limits = ROOMY) {
  const aws = Object.assign(new StrictAws(), { limits });
  await deploy(aws, model);
  return aws;
}

function handler({ target, secret }, protocol) {
  const forward = { Type: 'forward', ForwardConfig: { TargetGroups: [{ TargetGroupArn: refTo(target) }] } };
  const action = target === 'none' ? NOT_FOUND : target === 'gone' ? fixedResponse('410') : forward;
  if (!secret || protocol === 'HTTP') return { actions: [action], tags: {} };
  const auth = { Type: 'authenticate-oidc', AuthenticateOidcConfig: { ClientId: 'client' } };
  return { actions: [auth, action], tags: { [TAG.secret]: `of ${secret}` }, clientSecret: secret };
}

function modelOf({ scheme = 'internal', version = 'HTTP1', listeners: sketches }) {
  const listeners = sketches.map(
    ({ port, protocol, rules, fallback = { target: 'none' }, certificates = ['a'] }) => ({
      port,
      protocol,
      ...(protocol === 'HTTPS' ? { certificates, sslPolicy: 'policy' } : { certificates: [] }),
      ...handler(fallback, protocol),
      rules: rules.map(({ host, path, ...rule }) => ({
        conditions: canonicalConditions([
          ...(host ? [{ Field: 'host-header', Values: [host] }] : []),
          { Field: 'path-pattern', Values: [path] },
        ]),
        ...handler(rule, protocol),
      })),
    }),
  );
  const targetGroups = [...forwardsOf(handlersOf(listeners))].map((ref) => {
    const resource = ref.slice(refTo('').length);
    const ProtocolVersion = resource === 'red' ? version : 'HTTP1';
    return {
      resource,
      name: `${resource}-${ProtocolVersion}-0123456789`,
      port: 80,
      shape: { TargetType: 'ip', Protocol: 'HTTP', ProtocolVersion, IpAddressType: 'ipv4' },
      health: { Matcher: { HttpCode: '200' } },
      attributes: {},
      tags: {},
    };
  });
  const inboundRules = listeners.flatMap((each) => permissionsFor(each, ['0.0.0.0/0']));
  return {
    name: scheme,
    scheme,
    addressType: 'ipv4',
    subnets: ['a', 'b'],
    inboundRules,
    attributes: {},
    tags: {},
    listeners,
    targetGroups,
  };
}

// Few hosts and paths, so that rules overlap, shadow one another and recur in both models.
const anyHandler = {
  target: fc.constantFrom('red', 'green', 'blue', 'pink', 'gone', 'none'),
  secret: fc.constantFrom(undefined, undefined, 'one', 'two'),
};
const anyRule = fc.record({
  host: fc.constantFrom('', 'a.test', 'b.test', '*.test'),
  path: fc.constantFrom('/*', '/x', '/x/*', '/y'),
  ...anyHandler,
});
const anyPair = fc.array(anyRule, { minLength: 4, maxLength: 10 }).chain((pool) => {
  const rules = fc.uniqueArray(
    fc.oneof({ arbitrary: fc.constantFrom(...pool), weight: 5 }, { arbitrary: anyRule, weight: 1 }),
    {
      selector: ({ host, path }) => host + path,
      maxLength: 7,
    },
  );
  const listener = fc
    .record({
      port: fc.constantFrom(80, 443, 8443),
      isSwapped: fc.constantFrom(false, false, false, false, true),
      rules,
      fallback: fc.record(anyHandler),
      certificates: fc.shuffledSubarray([...'abcd'], { minLength: 1 }),
    })
    .map((each) => ({ ...each, protocol: (each.port === 80) === each.isSwapped ? 'HTTPS' : 'HTTP' }));
  const sketch = fc.record({
    scheme: fc.constantFrom('internal', 'internal', 'internal', 'internal', 'internet-facing'),
    version: fc.constantFrom('HTTP1', 'HTTP1', 'HTTP2'),
    listeners: fc.uniqueArray(listener, { selector: ({ port }) => port, minLength: 1, maxLength: 3 }),
  });
  return fc.tuple(sketch, sketch);
});

const URLS = [80, 443, 8443].flatMap((port) =>
  ['a.test', 'b.test', 'c.test', 'other'].flatMap((host) =>
    ['/', '/x', '/x/1', '/y'].map((path) => `http://${host}:${port}${path}`),
  ),
);
const answers = (aws, balancer = aws.balancers[0]) => URLS.map((url) => aws.answer(url, balancer));
const portOf = (url) => Number(/:(\d+)/.exec(url)[1]);
const on = (sketch, port) => sketch.listeners.find((each) => each.port === port);
const certificatesOn = (aws, port) => {
  const listener = aws.listeners.find(({ Port }) => Port === port);
  return [listener.Certificates[0].CertificateArn, ...listener.extras];
};

/** The smallest quotas that each model fits in by itself. */
function tightest(...models) {
  const most = (count) => Math.max(...models.map(({ listeners }) => count(listeners)));
  return {
    rules: most(countRules),
    targetGroups: most((listeners) => forwardsOf(handlersOf(listeners)).size),
    listeners: most(({ length }) => length),
    certificates: most((listeners) => listeners.flatMap(({ certificates }) => certificates.slice(1)).length),
  };
}

test('with room to spare, every step leaves each request handled as before or as it will be', () =>
  fc.assert(
    fc.asyncProperty(anyPair, anyTrouble, async ([from, to], given) => {
      const [aws, goal] = [await deployed(modelOf(from)), answers(await deployed(modelOf(to)))];
      const [start, first] = [answers(aws), aws.balancers[0]];
      trouble(aws, given);
      aws.afterWrite = () => {
        // The old load balancer is untouched until the new one is complete.
        if (from.scheme !== to.scheme)
          return expect(answers(aws)).toEqual(aws.balancers[0] === first ? start : goal);
        const strays = answers(aws).flatMap((answer, at) => {
          const isNewListener = on(from, portOf(URLS[at]))?.protocol !== on(to, portOf(URLS[at]))?.protocol;
          const allowed = [start[at], goal[at], ...(isNewListener ? ['closed', '404'] : [])];
          return allowed.includes(answer) ? [] : `${URLS[at]}: ${answer}`;
        });
        expect(strays).toEqual([]);
      };
      await deploy(aws, modelOf(to));
      expect(answers(aws)).toEqual(goal);
    }),
    options,
  ));

test('at the quotas, every step stays within them and keeps untouched routes and certificates served', () =>
  fc.assert(
    fc.asyncProperty(anyPair, async ([from, later]) => {
      const to = { ...later, scheme: from.scheme };
      const aws = await deployed(modelOf(from), tightest(modelOf(from), modelOf(to)));
      const [start, goal] = [answers(aws), answers(await deployed(modelOf(to)))];
      // Untouched: the same rule takes it in both models, and leads to the same target group.
      const ruleFor = async (sketch) => {
        const label = (rule) => ({
          ...rule,
          secret: undefined,
          target: JSON.stringify([rule.host, rule.path]),
        });
        const listeners = sketch.listeners.map((each) => ({
          ...each,
          rules: each.rules.map(label),
          fallback: undefined,
        }));
        return answers(await deployed(modelOf({ listeners })));
      };
      const [before, after] = [await ruleFor(from), await ruleFor(to)];
      const staying = from.listeners.filter(({ port, protocol }) => on(to, port)?.protocol === protocol);
      const untouched = URLS.filter(
        (url, at) =>
          staying.some(({ port }) => port === portOf(url)) &&
          before[at] === after[at] &&
          start[at] === goal[at] &&
          (from.version === to.version || !start[at].endsWith('red')),
      );
      aws.afterWrite = () => {
        expect(untouched.filter((url) => aws.answer(url) !== start[URLS.indexOf(url)])).toEqual([]);
        for (const { port, certificates } of staying.filter(({ protocol }) => protocol === 'HTTPS')) {
          const kept = certificates.filter((each) => on(to, port).certificates.includes(each));
          expect(certificatesOn(aws, port)).toEqual(expect.arrayContaining(kept));
        }
      };
      await deploy(aws, modelOf(to));
      expect(answers(aws)).toEqual(goal);
    }),
    options,
  ));

test('a run that is cut short anywhere converges on the next, forwards or back', () =>
  fc.assert(
    fc.asyncProperty(anyPair, fc.boolean(), anyTrouble, async (sketches, isTight, given) => {
      const models = sketches.map(modelOf);
      const limits = isTight ? tightest(...models) : ROOMY;
      const summary = (aws) => ({
        answers: answers(aws),
        counts: [aws.balancers, aws.listeners, aws.rules, aws.groups].map(({ length }) => length),
        grants: aws.securityGroups.map(({ grants }) => [...grants.keys()].sort()),
        certificates: aws.listeners
          .flatMap(({ Port, Certificates }) =>
            Certificates ? `${Port} ${[...new Set(certificatesOn(aws, Port))].sort()}` : [],
          )
          .sort(),
      });
      await expectEveryCutToConverge(models, given, {
        start: () => deployed(models[0], limits),
        deploy,
        goalOf: deployed,
        summary,
      });
    }),
    { ...options, numRuns: Math.ceil(options.numRuns / 6) },
  ));

const numbered = (count) =>
  Array.from({ length: count }, (_, n) => ({ host: `h${n}.test`, path: '/*', target: 'red', secret: 'one' }));
const secure = (rules) => modelOf({ listeners: [{ port: 443, protocol: 'HTTPS', rules }] });

test.each([
  ['its path', (rules) => rules.with(40, { ...rules[40], path: '/new' }), ['CreateRule', 'DeleteRule']],
  ['its action', (rules) => rules.with(40, { ...rules[40], target: 'gone' }), ['ModifyRule']],
  [
    'its secret',
    (rules) => rules.with(40, { ...rules[40], secret: 'two' }),
    ['RemoveTags', 'ModifyRule', 'AddTags'],
  ],
  ['its place', (rules) => [rules[89], ...rules.slice(0, 89)], ['SetRulePriorities']],
])('one rule among 90 changes %s', async (_, edit, writes) => {
  const aws = await deployed(secure(numbered(90)));
  aws.writes = [];
  await deploy(aws, secure(edit(numbered(90))));
  expect(aws.writes).toEqual(writes);
});

test('at the quota, an authenticated path changes without being uncovered', async () => {
  const rules = (path) => [
    { host: 'a.test', path, target: 'red', secret: 'one' },
    { host: '', path: '/*', target: 'red' },
  ];
  const aws = await deployed(secure(rules('/admin')), { ...ROOMY, rules: 2 });
  aws.afterWrite = () => expect(aws.answer('https://a.test/admin')).toBe('oidc(one) red');
  await deploy(aws, secure(rules('/admin*')));
  expect(aws.answer('https://a.test/admin/users')).toBe('oidc(one) red');
});

test('rules that were left at the last priorities make room', async () => {
  const aws = await deployed(secure(numbered(3)));
  aws.rules.forEach((rule, at) => (rule.Priority = 49_998 + at));
  await deploy(aws, secure(numbered(5)));
  expect(aws.answer('https://h4.test/')).toBe('oidc(one) red');
  expect(await deploy(aws, secure(numbered(5)))).toBe(0);
});
