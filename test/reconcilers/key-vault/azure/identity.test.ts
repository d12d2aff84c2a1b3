import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { chooseIdentity } from '../../../../src/reconcilers/key-vault/azure/identity.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-identity-'));
afterAll(() => rmSync(folder, { recursive: true }));
function file(content) {
  writeFileSync(join(folder, 'file'), content);
  return join(folder, 'file');
}

const env = { AZURE_TENANT_ID: 't', AZURE_CLIENT_ID: 'c' };
const ids = { tenantId: 't', clientId: 'c' };

test.each([
  [{}, { type: 'managed identity' }],
  [
    { ...env, AZURE_CLIENT_SECRET: '' },
    { type: 'managed identity', clientId: 'c' },
  ],
  [
    { ...env, AZURE_FEDERATED_TOKEN_FILE: 'f' },
    { type: 'workload identity', ...ids, path: 'f' },
  ],
  [
    { ...env, AZURE_FEDERATED_TOKEN_FILE: 'f', AZURE_CLIENT_SECRET: 's' },
    { type: 'client secret', ...ids, secret: 's' },
  ],
  [
    { ...env, AZURE_CLIENT_CERTIFICATE_PATH: 'f' },
    { type: 'client certificate', ...ids, path: 'f' },
  ],
  [
    { ...env, AZURE_CERTIFICATE_PATH: 'f', AZURE_CERTIFICATE_PASSWORD: 'p' },
    { type: 'client certificate', ...ids, path: 'f', password: 'p' },
  ],
  [
    { ...env, AZURE_USERNAME: 'u', AZURE_PASSWORD: 'p' },
    { type: 'password', ...ids, username: 'u', password: 'p' },
  ],
])('the variables %j', async (variables, identity) => {
  expect((await chooseIdentity(variables, undefined)).identity).toEqual(identity);
});

test.each([
  [
    '{"useManagedIdentityExtension": true, "aadClientSecret": "msi", "userAssignedIdentityID": ""}',
    { type: 'managed identity' },
  ],
  [
    'useManagedIdentityExtension: "true"\nuserAssignedIdentityId: c',
    { type: 'managed identity', clientId: 'c' },
  ],
  [
    '\ufeff{\r\n\t"tenantID": "t",\r\n\t"aadClientId": "c",\r\n\t"aadClientSecret": "s"\r\n}',
    { type: 'client secret', ...ids, secret: 's' },
  ],
  [
    'base: &base { tenantId: t }\n<<: *base\naadClientId: !!str c\naadClientCertPath:\naadClientSecret: s\nca: !!binary aGk=\nzones: [\n  a\n]',
    { type: 'client secret', ...ids, secret: 's' },
  ],
])('the cloud config %j', async (content, identity) => {
  expect((await chooseIdentity({}, file(content))).identity).toEqual(identity);
});

test('AUTH_TYPE decides over --cloudconfig', async () => {
  expect((await chooseIdentity({ AUTH_TYPE: 'environment' }, join(folder, 'absent'))).identity.type).toBe(
    'managed identity',
  );
});

test('each cloud has its own vaults and login host', async () => {
  const cloudOf = async (...args) => Object.values((await chooseIdentity(...args)).cloud);
  expect(await cloudOf({})).toEqual(['vault.azure.net', 'https://login.microsoftonline.com']);
  expect(await cloudOf({ AZURE_ENVIRONMENT: 'AZUREUSGOVERNMENT' })).toEqual([
    'vault.usgovcloudapi.net',
    'https://login.microsoftonline.us',
  ]);
  expect(await cloudOf({}, file('cloud: AzureChinaCloud\nuseManagedIdentityExtension: true'))).toEqual([
    'vault.azure.cn',
    'https://login.chinacloudapi.cn',
  ]);
  const stack = file(
    '{"keyVaultDNSSuffix": "vault.stack.example", "activeDirectoryEndpoint": "https://login.stack.example/"}',
  );
  expect(await cloudOf({ AZURE_ENVIRONMENT: 'AzureStackCloud', AZURE_ENVIRONMENT_FILEPATH: stack })).toEqual([
    'vault.stack.example',
    'https://login.stack.example/',
  ]);
});

test.each([
  [{ AUTH_TYPE: 'cli' }, undefined, /AUTH_TYPE is cli/],
  [{ AZURE_ENVIRONMENT: 'Mars' }, undefined, /no Azure cloud called Mars/],
  [{ AZURE_FEDERATED_TOKEN_FILE: 'f' }, undefined, /needs AZURE_TENANT_ID/],
  [{}, '{"tenantId": "t"}', /needs useManagedIdentityExtension/],
  [{}, '{"aadClientSecret": "hunter2" "a"}', /file: it is not JSON or YAML at line 1$/],
  [{}, '\n', /it is not a JSON or YAML map$/],
  [{}, 'tenantId: a\ntenantId: b', /it is not JSON or YAML at line 2$/],
])('%j with %j is refused', async (variables, content, message) => {
  await expect(chooseIdentity(variables, content && file(content))).rejects.toThrow(message);
});
