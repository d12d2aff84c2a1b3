import * as z from 'zod';
import {
  asError,
  InputError,
  keyFor,
  KubeConfig,
  nameFromKey,
  parse,
  referenceSchema,
  type ObjectName,
  type Secret,
} from '../../../streams/index.ts';
import { KUBECONFIG_SECRET } from '../../kinds/member-cluster.ts';
import { parseKubeconfigYaml } from './kubeconfig-yaml.ts';

const refused = (why: string): z.ZodOptional<z.ZodNull> => z.null(`is refused, because ${why}`).optional();
const runsCommand = refused('it can run a command');
const readsFile = refused('it reads a local file');
const impersonates = refused('Weir does not impersonate');
const text = z.string().nullish();

// Whoever writes the Secret must not get to read Weir's files or run commands. Other fields are dropped.
const kubeconfigSchema = z.object({
  'current-context': text,
  contexts: z.array(
    z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: z.string() }) }),
  ),
  clusters: z.array(
    z.object({
      name: z.string(),
      cluster: z.object({
        server: z.url({ protocol: /^https?$/ }),
        'certificate-authority-data': text,
        'tls-server-name': text,
        'insecure-skip-tls-verify': z.boolean().nullish(),
        'proxy-url': text,
        'certificate-authority': readsFile,
      }),
    }),
  ),
  users: z.array(
    z.object({
      name: z.string(),
      user: z.object({
        token: z.string().trim().nullish(),
        'client-certificate-data': text,
        'client-key-data': text,
        username: text,
        password: text,
        exec: runsCommand,
        'auth-provider': runsCommand,
        tokenFile: readsFile,
        'token-file': readsFile,
        'client-certificate': readsFile,
        'client-key': readsFile,
        as: impersonates,
        'as-uid': impersonates,
        'as-groups': impersonates,
        'as-user-extra': impersonates,
      }),
    }),
  ),
});

/** The Secret that a member's annotation names. */
export function secretNameFrom(member: string, annotation = ''): ObjectName {
  const { data } = referenceSchema.safeParse(nameFromKey(annotation.replace(/\s*\/\s*/, '/').trim()));
  if (data) return data;
  throw new InputError(
    `the MemberCluster ${member} needs the annotation ${KUBECONFIG_SECRET}: NAMESPACE/NAME`,
  );
}

/** The kubeconfig in a Secret, if it is self-contained. No message quotes any of it. */
export function kubeconfigIn({ metadata, data }: Secret): KubeConfig {
  try {
    const encoded = data?.value ?? data?.kubeconfig;
    if (encoded === undefined) throw new Error('it has neither the key value nor the key kubeconfig');
    const decoded = new TextDecoder().decode(Buffer.from(encoded, 'base64'));
    const checked = parse(kubeconfigSchema, parseKubeconfigYaml(decoded));
    const [only, ...others] = checked.contexts;
    checked['current-context'] ||= others.length === 0 ? only?.name : undefined;

    const config = new KubeConfig();
    config.loadFromString(JSON.stringify(checked));
    if (!config.getCurrentCluster() || !config.getCurrentUser())
      throw new Error('it has no current context with a cluster and a user');
    return config;
  } catch (error) {
    throw new InputError(
      `cannot use the kubeconfig in the Secret ${keyFor(metadata)}: ${asError(error).message}`,
    );
  }
}
