import { expect, test } from '@jest/globals';
import { costOf, limitsSchema, overLimitIn } from '../../../../src/reconcilers/ingress/nginx/plan/limits.ts';
import { parseIngress } from '../../../../src/reconcilers/ingress/nginx/plan/parse-ingress.ts';
import { usersIn } from '../../../../src/reconcilers/ingress/nginx/reads/secrets.ts';
import { community, route, usersSecret } from '../../../support/nginx.ts';

const expressions = (name, paths) =>
  route(
    name,
    'a.test',
    paths.map((path) => ['ImplementationSpecific', path, 'web']),
    { annotations: { 'path-regex': 'case_sensitive' } },
  );
const many = (count, path) => Array.from({ length: count }, (_, index) => `/${index}${path}`);

test.each([
  [many(2000, '/.*'), 'expressions'],
  [many(300, 'x'.repeat(900)), 'expressionBytes'],
  [['/((a|b){500}){500}'], 'expressionBytes'],
  [many(10_000, ''), 'paths'],
])('Ingress %# is over a limit, and older and younger ones that fit are not', (paths, limit) => {
  const ingresses = [
    expressions('older', ['/a{1000}']),
    expressions('big', paths),
    expressions('younger', ['/b']),
  ];
  for (const [age, { metadata }] of ingresses.entries()) metadata.creationTimestamp = `200${age}`;
  const refused = overLimitIn(ingresses, (each) => costOf(parseIngress(each)), limitsSchema.parse({}));
  expect([...refused]).toEqual([['default/big', expect.stringContaining(`namespaceLimits.${limit},`)]]);
});

const paths = (count) => many(count, '').map((path) => ['Prefix', path, 'web']);
const snippet = (count, line) =>
  many(count, '')
    .map((_, index) => line(index))
    .join('');

test.each([
  ['paths', paths(200), { 'server-alias': many(99, '.test').join().replaceAll('/', 'a') }],
  [
    'annotationBytes',
    paths(1000),
    { 'server-snippet': snippet(10, (index) => `add_header X-${index} ${'x'.repeat(3000)};`) },
  ],
  ['expressions', paths(100), { 'configuration-snippet': snippet(30, (index) => `rewrite ^/${index} /;`) }],
  [
    'variables',
    paths(1),
    {
      'configuration-snippet': snippet(
        51,
        (index) => `add_header X-${index} ${snippet(10, (each) => `$http_${index}_${each}`)};`,
      ),
    },
  ],
])('annotations that multiply what a host costs count toward %s', (limit, all, annotations) => {
  const ingresses = [
    route('older', 'a.test', all),
    route('annotated', 'a.test', paths(100), { annotations: community(annotations) }),
  ];
  for (const [age, { metadata }] of ingresses.entries()) metadata.creationTimestamp = `200${age}`;
  const refused = overLimitIn(ingresses, (each) => costOf(parseIngress(each)), limitsSchema.parse({}));
  expect([...refused]).toEqual([['default/annotated', expect.stringContaining(`namespaceLimits.${limit},`)]]);
});

test.each([
  ['$6$rounds=999999999$salt$x', false],
  ['$5$rounds=-1$salt$x', false],
  ['$2y$31$x', false],
  ['$y$jFT$salt$x', false],
  ['_zzzzsalt', false],
  ['$6$rounds=5000$salt$x', true],
  ['$6$salt$x', true],
  ['$2y$10$x', true],
  ['$apr1$salt$x', true],
  ['{SHA}x', true],
])('the password hash %s is kept: %s', (hash, isKept) => {
  const { file, error } = usersIn(
    'default/users',
    usersSecret('users', `ann:{PLAIN}one\r\nbob:${hash}`),
    'htpasswd',
  );
  expect([file.content, !error]).toEqual([`ann:{PLAIN}one\n${isKept ? `bob:${hash}\n` : ''}`, isKept]);
});

test('an NGINX without crypt() gets only the hashes that it can check, and the error says what to do', () => {
  const kept = 'a:$apr1$salt$x\nb:{SHA}x\nc:{SSHA}x\nd:{PLAIN}x\n';
  const secret = usersSecret('users', `${kept}e:$2y$10$x\nf:$6$salt$x\ng:abJnggxhB/yWI`);
  const { file, error } = usersIn('default/users', secret, 'htpasswd', false);
  expect([file.content, error.message]).toEqual([kept, expect.stringContaining('htpasswd -m')]);
});
