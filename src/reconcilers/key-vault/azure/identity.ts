import { readFile } from 'node:fs/promises';
import { CORE_SCHEMA, load, mergeTag } from 'js-yaml';
import * as z from 'zod';
import { asError, isJsonObject, parse } from '../../../streams/index.ts';

export type Env = Readonly<Record<string, string | undefined>>;

/** Who Weir is to Azure. */
export type Identity =
  | { readonly type: 'managed identity'; readonly clientId?: string }
  | ({ readonly tenantId: string; readonly clientId: string } & Proof);

type Proof =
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

const text = z
  .string()
  .trim()
  .nullish()
  .transform((value) => value || undefined);

const cloudConfigSchema = z.object({
  cloud: text,
  tenantid: text,
  aadclientid: text,
  aadclientsecret: text,
  aadclientcertpath: text,
  aadclientcertpassword: text,
  usemanagedidentityextension: z.union([z.boolean(), z.stringbool()]).nullish(),
  userassignedidentityid: text,
});

const stackSchema = z.object({ keyvaultdnssuffix: z.hostname(), activedirectoryendpoint: z.url() });

/** Decides from `AUTH_TYPE`, the `AZURE_*` variables and the cloud config file. It asks no server. */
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
      throw new Error(
        `AUTH_TYPE is ${env.AUTH_TYPE}: choose from azureCloudConfig, environment, environment-azidentity`,
      );
  }
}

function identityInEnv(env: Env): Identity {
  const { AZURE_TENANT_ID: tenantId, AZURE_CLIENT_ID: clientId } = env;
  const proof = proofInEnv(env);
  if (!proof) return { type: 'managed identity', clientId };
  if (!tenantId || !clientId) throw new Error(`a ${proof.type} needs AZURE_TENANT_ID and AZURE_CLIENT_ID`);
  return { tenantId, clientId, ...proof };
}

function proofInEnv(env: Env): Proof | undefined {
  const { AZURE_CLIENT_SECRET: secret, AZURE_USERNAME: username, AZURE_PASSWORD: password } = env;
  const path = env.AZURE_CLIENT_CERTIFICATE_PATH ?? env.AZURE_CERTIFICATE_PATH;
  if (secret) return { type: 'client secret', secret };
  if (path)
    return {
      type: 'client certificate',
      path,
      password: env.AZURE_CLIENT_CERTIFICATE_PASSWORD ?? env.AZURE_CERTIFICATE_PASSWORD,
    };
  if (username && password) return { type: 'password', username, password };
  return env.AZURE_FEDERATED_TOKEN_FILE
    ? { type: 'workload identity', path: env.AZURE_FEDERATED_TOKEN_FILE }
    : undefined;
}

function identityInConfig(config: z.output<typeof cloudConfigSchema>): Identity {
  const {
    tenantid: tenantId,
    aadclientid: clientId,
    aadclientsecret: secret,
    aadclientcertpath: path,
  } = config;
  if (config.usemanagedidentityextension)
    return { type: 'managed identity', clientId: config.userassignedidentityid };
  if (tenantId && clientId && secret) return { type: 'client secret', tenantId, clientId, secret };
  if (tenantId && clientId && path)
    return { type: 'client certificate', tenantId, clientId, path, password: config.aadclientcertpassword };
  throw new Error(
    'the cloud config needs useManagedIdentityExtension, or tenantId and aadClientId with aadClientSecret or aadClientCertPath',
  );
}

async function cloudNamed(name = 'AzurePublicCloud', env: Env): Promise<Cloud> {
  const cloud =
    name.toLowerCase() === 'azurestackcloud' ? await stackCloud(env) : CLOUDS.get(name.toLowerCase());
  if (!cloud)
    throw new Error(
      `there is no Azure cloud called ${name}: choose from AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud, AzureGermanCloud, AzureStackCloud`,
    );
  return { ...cloud, authorityHost: env.AZURE_AUTHORITY_HOST ?? cloud.authorityHost };
}

async function stackCloud({ AZURE_ENVIRONMENT_FILEPATH: path }: Env): Promise<Cloud> {
  if (!path) throw new Error('AzureStackCloud needs AZURE_ENVIRONMENT_FILEPATH');
  const fields = await readFields(path, stackSchema);
  return { vaultSuffix: fields.keyvaultdnssuffix, authorityHost: fields.activedirectoryendpoint };
}

/** Reads JSON or YAML whose field names may be in any case, as the Go programs that share these files do. */
async function readFields<Schema extends z.ZodType>(path: string, schema: Schema): Promise<z.output<Schema>> {
  try {
    const fields = load(await readFile(path, 'utf8'), { schema: CORE_SCHEMA.withTags(mergeTag) });
    if (!isJsonObject(fields)) throw new Error('it is not a JSON or YAML map');
    return parse(
      schema,
      Object.fromEntries(Object.entries(fields).map(([name, value]) => [name.toLowerCase(), value])),
    );
  } catch (error) {
    // The YAML parser's message quotes the file, which holds a password.
    const line = (error as { mark?: { line: number } }).mark?.line;
    const why = line === undefined ? asError(error).message : `it is not JSON or YAML at line ${line + 1}`;
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`cannot read ${path}: ${why}`);
  }
}
