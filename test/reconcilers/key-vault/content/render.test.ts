import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { render } from '../../../../src/reconcilers/key-vault/content/render.ts';
import { parseOutputSpec } from '../../../../src/reconcilers/key-vault/output-spec.ts';
import { InputError } from '../../../../src/streams/index.ts';
import { authority, certificate, pfx } from '../../../support/certificates.ts';
import { vaultSecret } from '../../../support/vault-server.ts';

/** The keys that a value gives, as text, or the reason why it gives none. */
function outputOf(value, { transform = undefined, object = {}, ...secret } = {}, encoding = 'utf8') {
  const spec = parseOutputSpec(
    vaultSecret('a', { object, output: { secret: { name: 'a', ...secret }, transform } }),
    'secret',
  );
  const content = spec instanceof InputError ? spec : render({ id: 'v1', value }, spec.conversion);
  if (content instanceof InputError) return content.message;
  return Object.fromEntries(
    [...content.data].map(([key, each]) => [key, Buffer.from(each, 'base64').toString(encoding)]),
  );
}

describe('a secret', () => {
  test.each([
    [{ dataKey: 'k' }, 'é\n', { k: 'é\n' }],
    [{ type: 'example.com/own', dataKey: 'k' }, '', { k: '' }],
    [{ type: 'kubernetes.io/basic-auth', dataKey: 'unused' }, 'al:a:b', { username: 'al', password: 'a:b' }],
    [{ type: 'kubernetes.io/dockerconfigjson' }, '{"auths":{}}', { '.dockerconfigjson': '{"auths":{}}' }],
    [{ type: 'kubernetes.io/dockercfg' }, '{}', { '.dockercfg': '{}' }],
    [{ type: 'kubernetes.io/ssh-auth' }, 'key', { 'ssh-privatekey': 'key' }],
    [{ dataKey: 'k', transform: ['trim'] }, '\u0085 é \ufeff\u2003\r\n', { k: 'é \ufeff' }],
    [{ dataKey: 'k', transform: ['trim'] }, ' \n', { k: '' }],
    [{ dataKey: 'k', transform: [' Base64Decode', 'trim', 'base64encode'] }, 'IP8g\r\nYSA=\n', { k: '/yBh' }],
    [{ dataKey: 'k', transform: ['base64decode'] }, 'YQ', 'it is not base64 with padding'],
    [{ dataKey: 'k', transform: Array(100).fill('base64encode') }, 'a', expect.stringContaining('1 MiB')],
    [{ dataKey: 'k', transform: ['rot13'] }, 'a', expect.stringContaining('no transform called rot13')],
    [{ type: 'kubernetes.io/basic-auth' }, 'al', 'it is not USERNAME:PASSWORD'],
    [{ type: 'kubernetes.io/dockerconfigjson' }, 'hunter2', 'it is not JSON'],
    [{ type: 'kubernetes.io/TLS' }, 'a', expect.stringContaining('case-sensitive')],
    [
      { type: 'kubernetes.io/service-account-token', dataKey: 'k' },
      'a',
      expect.stringContaining('cannot be an output'),
    ],
    [{}, 'a', 'the output needs a dataKey'],
  ])('with %j', (spec, value, expected) => expect(outputOf(value, spec)).toEqual(expected));

  test('has the hash that earlier releases stored', () => {
    const output = { secret: { name: 'a', dataKey: 'k' }, transform: ['Trim'] };
    const { conversion } = parseOutputSpec(vaultSecret('a', { output }), 'secret');
    expect(render({ id: 'v1', value: '' }, conversion).hash).toBe('daf270999d00934e5eb205c88fac48cf');
  });

  test('has a hash that says nothing of its value', () => {
    const hash = (id, value) => render({ id, value }, { from: 'secrets', as: 'value', key: 'k' }).hash;
    expect(hash('v1', 'right')).toBe(hash('v1', 'wrong'));
    expect(hash('v1', 'right')).not.toBe(hash('v2', 'right'));
  });
});

describe('a multi-key secret', () => {
  const aliases = `a: &a ${'x'.repeat(12_000)}\n${Array.from({ length: 1000 }, (_, i) => `k${i}: *a`).join('\n')}`;
  test.each([
    ['json', '\ufeff{"a": "1", "b": null}\r\n', { a: '1', b: '' }],
    [
      'yaml',
      'a: 010\r\nb: yes\r\nc: 1.50\r\nd:\r\ne: ~\r\nf: "null"',
      { a: '010', b: 'yes', c: '1.50', d: '', e: '', f: 'null' },
    ],
    ['yaml', 'a: !!str 1\nb: !!str\nc: !!null\nd: !!str null', { a: '1', b: '', c: '', d: 'null' }],
    ['yaml', '\ufeffa: "x\r\ny\r\n\r\nz"\r\nb: \'1\n2\'#note', { a: 'x y\nz', b: '1 2' }],
    ['yaml', `a: "${'x\n'.repeat(400)}"`, { a: 'x '.repeat(400) }],
    ['yaml', 'a: "never closed\n', 'it is not a YAML map'],
    ['yaml', 'a: !!int 1', 'its key "a" is repeated, has a tag or is not valid YAML'],
    ['yaml', 'a: 1\nb: 1\nb: 2', 'its key "b" is repeated, has a tag or is not valid YAML'],
    ['yaml', 'a: 1\n---\nb: 2', 'it is not a YAML map'],
    ['yaml', '', 'it is not a YAML map'],
    ['yaml', '<<: { a: b }', expect.stringContaining('its key "<<" must be')],
    [
      'json',
      '{"a": 1.50, "b": 12345678901234567890, "c": true}',
      { a: '1.50', b: '12345678901234567890', c: 'true' },
    ],
    ['json', '{"a": { "b": [1e3, "é", null] }, "c": []}', { a: '{"b":[1e3,"é",null]}', c: '[]' }],
    ['json', '5', 'it is not a JSON map'],
    ['yaml', 'a: { b: c }', 'its key "a" has a nested value, which only JSON may have'],
    ['json', '{"a": hunter2}', 'it is not a JSON map'],
    ['yaml', 'hunter2', 'it is not a YAML map'],
    ['yaml', '../x: y', expect.stringContaining('its key "../x" must be')],
    ['yaml', aliases, expect.stringContaining('1 MiB')],
  ])('in %s, case %#', (format, value, expected) => {
    const object = { type: 'multi-key-value-secret', contentType: `application/x-${format}` };
    expect(outputOf(value, { object, transform: ['base64decode'] })).toEqual(expected);
  });
});

describe('a certificate', () => {
  const object = { type: 'certificate' };
  const tls = { object, type: 'kubernetes.io/tls' };
  const root = authority('Root');
  const middle = authority('Middle', { issuer: root });
  const leaf = certificate('leaf', { issuer: middle });
  const rsa = certificate('rsa', { keyType: 'rsa' });
  const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));

  // Made by `openssl pkcs12 -export`, those named `rc2` with `-legacy`. An EC root signed the first two,
  // and the others are signed with RSASSA-PSS.
  test.each([
    ['rsa-aes', 'RSA'],
    ['ec-rc2', 'EC'],
    ['pss-aes', 'RSA'],
    ['pss-rc2', 'RSA'],
  ])('in the PFX %s keeps its chain byte for byte', (name, keyType) => {
    const output = outputOf(fixture(`${name}.pfx`).toString('base64'), tls);
    expect(output['tls.crt']).toBe(fixture(`${name}.crt`).toString());
    expect(output['tls.key']).toContain(`BEGIN ${keyType} PRIVATE KEY`);
    expect(new X509Certificate(output['tls.crt']).checkPrivateKey(createPrivateKey(output['tls.key']))).toBe(
      true,
    );
  });

  test.each(['', null])('in a PFX whose password is %j opens, also as a plain secret', (password) => {
    const value = pfx(rsa, { password }).toString('base64');
    expect(outputOf(value, { type: tls.type })['tls.crt']).toBe(rsa.cert);
    expect(outputOf(value, { type: tls.type, transform: ['base64decode'] })['tls.crt']).toBe(rsa.cert);
  });

  test.each([[[leaf, middle, root]], [[root, middle, leaf]], [[middle, leaf, root]]])(
    'comes first, before the others in their order or in that of issue, case %#',
    (order) => {
      const chain = order.map(({ cert }) => cert).join('');
      const value = `Bag Attributes\n${chain}${leaf.key}`.replaceAll('\n', '\r\n');
      expect(outputOf(value, tls)['tls.crt']).toBe(leaf.cert + chain.replace(leaf.cert, ''));
      expect(outputOf(value, { ...tls, chainOrder: 'ensureserverfirst' })['tls.crt']).toBe(
        leaf.chain.join(''),
      );
    },
  );

  test('with a key is the pair, even if dataKey is ca.crt', () => {
    expect(Object.keys(outputOf(leaf.key + leaf.cert, { ...tls, dataKey: 'ca.crt' }))).toEqual([
      'tls.crt',
      'tls.key',
    ]);
  });

  test('comes with its key only if Opaque is written out', () => {
    const file = pfx(rsa).toString('base64');
    expect(outputOf(file, { object, type: 'Opaque', dataKey: 'k' }, 'base64')).toEqual({ k: file });
    expect(outputOf(leaf.key + leaf.cert, { object, type: 'Opaque', dataKey: 'k' })).toEqual({
      k: leaf.key + leaf.cert,
    });
    const der = new X509Certificate(leaf.cert).raw.toString('base64');
    expect(outputOf(der, { object, dataKey: 'k' })).toEqual({ k: leaf.cert });
  });

  test.each([
    ['must be exportable', leaf.cert],
    ['no certificate for its private key', rsa.key + leaf.cert],
    ['more than one private key', rsa.key + leaf.key + leaf.cert],
    ['damaged', leaf.key + leaf.cert + middle.cert.slice(0, 200)],
    ['locked with a password', pfx(rsa, { password: 'x' }).toString('base64')],
    ['neither PEM nor a base64 PFX', 'hunter2'],
  ])('is refused: %s', (why, value) => expect(outputOf(value, tls)).toContain(why));
});

test('a key that is not RSA is refused', () => {
  expect(outputOf('', { object: { type: 'key' }, dataKey: 'n' })).toContain('not an RSA key');
});
