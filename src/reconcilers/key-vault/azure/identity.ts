import { readFile } from 'node:fs/promises';
import { binaryTag, CORE_SCHEMA, mergeTag, omapTag, pairsTag, setTag, timestampTag } from 'js-yaml';
import * as z from 'zod';
import { asError, InputError, isJsonObject, parse } from '../../../streams/index.ts';
import { loadYaml } from '../content/parsing.ts';

export type Env = Readonly<Record<string, string | undefined>>;

/** The identity with which Weir signs in to Azure. */
export type Identity =
  | { readonly type: 'managed identity'; readonly clientId?: string }
  | ({ readonly tenantId: string; readonly clientId: string } & Credential);

type Credential =
  | { readonly type: 'client secret'; readonly secret: string }
  | { readonly type: 'client certificate'; readonly path: string; readonly password?: string }
  | { readonly type: 'password'; readonly username: string; readonly password: string }
  | { readonly type: 'workload identity'; readonly path: string };

export interface Cloud {
  readonly vaultSuffix: string;
  readonly authorityHost: string;
}

const PUBLIC = { vaultSuffix: 'vault.azure.net', authorityHost: 'https://login.microsoftonline.com' };
const GOVERNMENT = {
  vaultSuffix: 'vault.usgovcloudapi.net',
  authorityHost: 'https://login.microsoftonline.us',
};
const CLOUDS: ReadonlyMap<string, Cloud> = new Map([
  ['azurepubliccloud', PUBLIC],
  ['azurecloud', PUBLIC],
  ['azureusgovernmentcloud', GOVERNMENT],
  ['azureusgovernment', GOVERNMENT],
  ['azurechinacloud', { vaultSuffix: 'vault.azure.cn', authorityHost: 'https://login.chinacloudapi.cn' }],
  [
    'azuregermancloud',
    { vaultSuffix: 'vault.microsoftazure.de', authorityHost: 'https://login.microsoftonline.de' },
  ],
]);

const optionalText = z
  .string()
  .trim()
  .nullish()
  .transform((value) => value || undefined);

const cloudConfigSchema = z.object({
  cloud: optionalText,
  tenantid: optionalText,
  aadclientid: optionalText,
  aadclientsecret: optionalText,
  aadclientcertpath: optionalText,
  aadclientcertpassword: optionalText,
  usemanagedidentityextension: z.union([z.boolean(), z.stringbool()]).nullish(),
  userassignedidentityid: optionalText,
});

const stackSchema = z.object({ keyvaultdnssuffix: z.hostname(), activedirectoryendpoint: z.url() });

/** Decides from `AUTH_TYPE`, the `AZURE_*` variables and the cloud config file. It sends no request. */
export async function chooseIdentity(
  rawEnv: Env,
  cloudconfig: string | undefined,
): Promise<{ identity: Identity; cloud: Cloud }> {
  // A variable that comes from a Secret often ends in a line break.
  const env: Env = Object.fromEntries(
    Object.entries(rawEnv).map(([name, value]) => [name, value?.trim() || undefined]),
  );
  switch (env.AUTH_TYPE?.toLowerCase() ?? (cloudconfig ? 'azurecloudconfig' : 'environment')) {
    case 'environment':
    case 'environment-azidentity':
      return { identity: identityInEnv(env), cloud: await cloudNamed(env.AZURE_ENVIRONMENT, env) };
    case 'azurecloudconfig': {
      const config = await readFields(cloudconfig || '/etc/kubernetes/azure.json', cloudConfigSchema);
      return { identity: identityInConfig(config), cloud: await cloudNamed(config.cloud, env) };
    }
    default:
      throw new InputError(
        `AUTH_TYPE is ${env.AUTH_TYPE}: choose from azureCloudConfig, environment, environment-azidentity`,
      );
  }
}

function identityInEnv(env: Env): Identity {
  const { AZURE_TENANT_ID: tenantId, AZURE_CLIENT_ID: clientId } = env;
  const credential = credentialInEnv(env);
  if (!credential) return { type: 'managed identity', clientId };
  if (!tenantId || !clientId)
    throw new InputError(`a ${credential.type} needs AZURE_TENANT_ID and AZURE_CLIENT_ID`);
  return { tenantId, clientId, ...credential };
}

function credentialInEnv(env: Env): Credential | undefined {
  const { AZURE_CLIENT_SECRET: secret, AZURE_USERNAME: username, AZURE_PASSWORD: password } = env;
  const path = env.AZURE_CLIENT_CERTIFICATE_PATH ?? env.AZURE_CERTIFICATE_PATH;
  const certificatePassword = env.AZURE_CLIENT_CERTIFICATE_PASSWORD ?? env.AZURE_CERTIFICATE_PASSWORD;
  if (secret) return { type: 'client secret', secret };
  if (path) return { type: 'client certificate', path, password: certificatePassword };
  if (username && password) return { type: 'password', username, password };
  return env.AZURE_FEDERATED_TOKEN_FILE
    ? { type: 'workload identity', path: env.AZURE_FEDERATED_TOKEN_FILE }
    : undefined;
}

function identityInConfig(config: z.output<typeof cloudConfigSchema>): Identity {
  const { tenantid: tenantId, aadclientid: clientId } = config;
  const { aadclientsecret: secret, aadclientcertpath: path } = config;
  if (config.usemanagedidentityextension)
    return { type: 'managed identity', clientId: config.userassignedidentityid };
  if (tenantId && clientId && secret) return { type: 'client secret', tenantId, clientId, secret };
  if (tenantId && clientId && path)
    return { type: 'client certificate', tenantId, clientId, path, password: config.aadclientcertpassword };
  throw new InputError(
    'the cloud config needs useManagedIdentityExtension, or tenantId and aadClientId with aadClientSecret or aadClientCertPath',
  );
}

async function cloudNamed(name = 'AzurePublicCloud', env: Env): Promise<Cloud> {
  const cloud =
    name.toLowerCase() === 'azurestackcloud' ? await stackCloud(env) : CLOUDS.get(name.toLowerCase());
  if (!cloud)
    throw new InputError(
      `there is no Azure cloud called ${name}: choose from AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud, AzureGermanCloud, AzureStackCloud`,
    );
  return { ...cloud, authorityHost: env.AZURE_AUTHORITY_HOST ?? cloud.authorityHost };
}

async function stackCloud({ AZURE_ENVIRONMENT_FILEPATH: path }: Env): Promise<Cloud> {
  if (!path) throw new InputError('AzureStackCloud needs AZURE_ENVIRONMENT_FILEPATH');
  const fields = await readFields(path, stackSchema);
  return { vaultSuffix: fields.keyvaultdnssuffix, authorityHost: fields.activedirectoryendpoint };
}

/** Reads JSON or YAML whose field names may be in any case, as the Go programs that share these files do. */
async function readFields<Schema extends z.ZodType>(path: string, schema: Schema): Promise<z.output<Schema>> {
  try {
    const tags = CORE_SCHEMA.withTags(mergeTag, binaryTag, timestampTag, setTag, omapTag, pairsTag);
    const fields = loadYaml(await readFile(path, 'utf8'), tags);
    if (!isJsonObject(fields)) throw new InputError('it is not a JSON or YAML map');
    return parse(
      schema,
      Object.fromEntries(Object.entries(fields).map(([name, value]) => [name.toLowerCase(), value])),
    );
  } catch (error) {
    // The YAML parser's message quotes the file, which holds a password.
    const line = (error as { mark?: { line: number } }).mark?.line;
    const why = line === undefined ? asError(error).message : `it is not JSON or YAML at line ${line + 1}`;
    throw new InputError(`cannot read ${path}: ${why}`);
  }
}
