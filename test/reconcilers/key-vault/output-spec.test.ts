import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseOutputSpec } from '../../../src/reconcilers/key-vault/output-spec.ts';
import { flagsSchema, settingsSchema } from '../../../src/reconcilers/key-vault/settings.ts';
import { vaultSecret } from '../../support/vault-server.ts';

const ask = (vault, object) => parseOutputSpec(vaultSecret('a', { vault, object }), 'secret');

test('names are read in any case, and without the space around them', () => {
  expect(ask(' My-Vault ', { name: 'DB\n', version: '' }).object).toEqual({
    vault: 'my-vault',
    type: 'secrets',
    name: 'db',
  });
});

test('no name that is accepted can change the host or the path', () => {
  const piece = fc.constantFrom(
    'abc',
    'x1',
    'abc',
    '-',
    '.',
    '..',
    '/',
    '\\',
    '@',
    ':',
    '#',
    '?',
    '%2f',
    '\n',
    '。',
    'xn--',
  );
  const name = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
  let accepted = 0;
  fc.assert(
    fc.property(
      fc.oneof(fc.constant('main'), name),
      fc.oneof(fc.constant('db'), name),
      fc.oneof(fc.constant('0'.repeat(32)), name),
      (vault, name, version) => {
        const { object } = ask(vault, { name, version });
        if (!object) return;
        accepted++;
        const path = `/secrets/${object.name}/${object.version ?? ''}`;
        const url = new URL(`https://${object.vault}.vault.azure.net${path}`);
        expect(url.host.split('.')).toEqual([object.vault, 'vault', 'azure', 'net']);
        expect(url.pathname.split('/')).toEqual(['', 'secrets', object.name, object.version ?? '']);
      },
    ),
    { seed: 5, numRuns: 1000 },
  );
  expect(accepted).toBeGreaterThan(10);
});

test('an identity for one resource is refused, not ignored', () => {
  const resource = vaultSecret('a');
  resource.spec.vault.azureIdentity = { name: 'narrow' };
  expect(parseOutputSpec(resource, 'secret').message).toContain('spec.vault.azureIdentity: is not supported');
});

test('an access rule must say whom it admits', () => {
  expect(settingsSchema.safeParse({ access: [{ vaults: ['main'] }] }).success).toBe(false);
  expect(settingsSchema.safeParse({ access: [{ vaults: ['main'], namespaceSelector: {} }] }).success).toBe(
    true,
  );
});

test.each([
  ['https://127.0.0.1:8443', true],
  ['https://{vault}.privatelink.example.com', true],
  ['http://127.0.0.1:8443', false],
])('--key-vault-url %s', (keyVaultUrl, isValid) => {
  expect(flagsSchema.safeParse({ keyVaultUrl }).success).toBe(isValid);
});
