import { expect, test } from '@jest/globals';
import { dump } from 'js-yaml';
import { kubeconfigIn, secretNameFrom } from '../../../../src/reconcilers/rollout/delivery/kubeconfig.ts';

const SERVER = 'https://127.0.0.1:6443';
const yaml = ({ user = {}, cluster = {}, ...rest } = {}) =>
  dump({
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: SERVER, ...cluster } }],
    users: [{ name: 'u', user: { token: 'hush', ...user } }],
    ...rest,
  });
const read = (text, key = 'value') =>
  kubeconfigIn({
    metadata: { name: 'one', namespace: 'fleet' },
    data: { [key]: Buffer.from(text).toString('base64') },
  });

test.each([
  ['as it is', yaml(), 'value'],
  ['under the other key', yaml(), 'kubeconfig'],
  ['as Windows saves it', `\ufeff${yaml().replaceAll('\n', '\r\n')}`, 'value'],
  [
    'with brackets and quotes that go on in the first column',
    `contexts: [\n{ name: main, context: { cluster: c, user: u } }\n]
clusters:\n- name: c\n  cluster: {\n  server: "${SERVER}"\n}
users:\n- name: u\n  user:\n    token: "hu\\\nsh"`,
    'value',
  ],
  ['with one context and none chosen', yaml({ 'current-context': '' }), 'value'],
])('reads a kubeconfig %s', (_, text, key) => {
  const config = read(text, key);
  expect([config.getCurrentCluster().server, config.getCurrentUser().token]).toEqual([SERVER, 'hush']);
});

test.each(['no', 'Yes', 'on', 'OFF', 'y', 'n', '0644', '12:30', '1_000', '2027-01-01'])(
  'an unquoted %s is text, as a name and as a password',
  (word) => {
    const config = read(`
current-context: ${word}
contexts: [{ name: ${word}, context: { cluster: ${word}, user: ${word} } }]
clusters: [{ name: ${word}, cluster: { <<: { server: "${SERVER}" }, insecure-skip-tls-verify: true } }]
users: [{ name: ${word}, user: { username: admin, password: ${word}, exec: null } }]
extensions: [!!int 1, !!float 1.5, !!timestamp 2027-01-01, !!binary aGk=]`);
    expect(config.getCurrentCluster()).toMatchObject({ name: word, server: SERVER, skipTLSVerify: true });
    expect(config.getCurrentUser()).toMatchObject({ name: word, password: word });
  },
);

test.each([
  ['exec', { user: { exec: { command: 'true' } } }],
  ['auth-provider', { user: { 'auth-provider': { name: 'gcp' } } }],
  ['tokenFile', { user: { tokenFile: 'token' } }],
  ['token-file', { user: { token: null, 'token-file': 'token' } }],
  ['client-certificate', { user: { 'client-certificate': 'tls.crt' } }],
  ['client-key', { user: { 'client-key': 'tls.key' } }],
  ['certificate-authority', { cluster: { 'certificate-authority': 'ca.crt' } }],
  ['as-groups', { user: { 'as-groups': ['viewers'] } }],
])('refuses %s', (field, fields) => expect(() => read(yaml(fields))).toThrow(`.${field}: is refused`));

test('says what is wrong without quoting the text', () => {
  expect(() => read('token: hush\n  oops: [')).toThrow(
    /^cannot use the kubeconfig in the Secret fleet\/one: it is not valid YAML$/,
  );
  expect(() => read(`users: [${'\nhush,'.repeat(100_000)}\n]`)).toThrow('it is not valid YAML');
  expect(() => read(yaml(), 'config')).toThrow('neither the key value nor the key kubeconfig');
  expect(() => read(yaml({ 'current-context': 'other' }))).toThrow('no current context');
});

test('the annotation may have spaces, and needs a namespace', () => {
  expect(secretNameFrom('one', ' fleet / one\n')).toEqual({ namespace: 'fleet', name: 'one' });
  for (const text of [undefined, 'one', 'a/b/c'])
    expect(() => secretNameFrom('one', text)).toThrow('NAMESPACE/NAME');
});
