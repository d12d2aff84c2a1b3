import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig as ClientKubeConfig } from '@kubernetes/client-node/dist/config.js';
import { asError } from '../errors.ts';
import {
  mergeKubeconfigFiles,
  type ClusterEntry,
  type MergedKubeconfig,
  type UserEntry,
} from './kubeconfig-files.ts';

/** The class of `@kubernetes/client-node`, for credentials that do not come from `loadKubeConfig`. */
export const KubeConfig: typeof ClientKubeConfig = ClientKubeConfig;
export type KubeConfig = ClientKubeConfig;

const CURE = 'pass --kubeconfig FILE or set KUBECONFIG';
const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/**
 * Finds credentials as kubectl does: in `file`, else in the files that `KUBECONFIG` lists, else in `~/.kube/config`,
 * else in the pod's service account. Of several files, the first that sets a name or the current context wins, and
 * those that are missing or empty are passed over.
 */
export function loadKubeConfig(file?: string, env: NodeJS.ProcessEnv = process.env): KubeConfig {
  const listed = env.KUBECONFIG
    ? env.KUBECONFIG.split(delimiter)
    : [join(env.HOME || homedir(), '.kube', 'config')];
  let merged: MergedKubeconfig | undefined;
  try {
    merged = mergeKubeconfigFiles(file ? [file] : listed.filter((path) => existsSync(path)));
    if (file && !merged) throw new Error('it is empty, or is no kubeconfig');
  } catch (error) {
    throw new Error(`cannot read the kubeconfig (${asError(error).message}): ${CURE}`, { cause: error });
  }
  if (merged) return currentContextOf(merged);
  if (!existsSync(POD_TOKEN)) throw new Error(`found no kubeconfig: ${CURE}`);
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}

function currentContextOf({ currentContext, contexts, clusters, users }: MergedKubeconfig): KubeConfig {
  const context = contexts.get(currentContext);
  const cluster = context && clusters.get(context.cluster ?? '');
  if (!context || !cluster?.server) {
    throw new Error(
      `the kubeconfig's current context, "${currentContext}", leads to no cluster: choose one with kubectl config use-context`,
    );
  }
  const server = cluster.server.includes('://') ? cluster.server : `http://${cluster.server}`;
  const isPlain = server.startsWith('http:');
  const {
    as,
    'as-uid': uid,
    'as-groups': groups,
    'as-user-extra': extra,
    ...credentials
  } = users.get(context.user ?? '') ?? {};
  // Like kubectl, send no credentials in clear text.
  const user: UserEntry = isPlain ? {} : credentials;
  const extras = Object.entries(extra ?? {}).map(
    ([name, values]) => [`Impersonate-Extra-${encodeURIComponent(name)}`, values] as const,
  );
  const config = new FileKubeConfig(user.tokenFile ?? user['token-file'], {
    'Impersonate-User': as,
    'Impersonate-Uid': uid,
    'Impersonate-Group': groups,
    ...Object.fromEntries(extras),
  });
  const [clusterName, userName] = [context.cluster, context.user || 'anonymous'];
  config.loadFromString(
    JSON.stringify({
      'current-context': currentContext,
      contexts: [{ name: currentContext, context: { ...context, user: userName } }],
      // The client library takes this flag as consent to plain HTTP.
      clusters: [
        {
          name: clusterName,
          cluster: { ...cluster, server, ...(isPlain && { 'insecure-skip-tls-verify': true }) },
        },
      ],
      users: [{ name: userName, user: { ...user, 'token-file': undefined, exec: execOf(user, cluster) } }],
    }),
  );
  return config;
}

/** Tells a credential plugin what kubectl tells it. */
function execOf({ exec, token, tokenFile }: UserEntry, cluster: ClusterEntry): object | undefined {
  // kubectl does not run the plugin of a user that has a token.
  if (!exec || token || tokenFile) return undefined;
  const { extensions, 'certificate-authority': caFile, ...shared } = cluster;
  const details = (): object => ({
    ...shared,
    ...(caFile && { 'certificate-authority-data': readFileSync(caFile, 'base64') }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  });
  const spec = { cluster: exec.provideClusterInfo ? details() : undefined, interactive: false };
  const value = JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec });
  return { ...exec, env: [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] };
}

/** Adds what the client library lacks: a token file that rotates, and all of impersonation. */
class FileKubeConfig extends KubeConfig {
  readonly #tokenFile: string | undefined;
  readonly #headers: Record<string, string | string[] | undefined>;

  constructor(tokenFile: string | undefined, headers: Record<string, string | string[] | undefined>) {
    super();
    this.#tokenFile = tokenFile;
    this.#headers = Object.fromEntries(Object.entries(headers).filter(([, value]) => value?.length));
  }

  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    await super.applyToHTTPSOptions(options);
    options.headers = { ...(options.headers as object), ...this.#headers };
    if (!this.#tokenFile) return;
    const token = await readFile(this.#tokenFile, 'utf8').catch((error: unknown) => {
      // A token beside the file stands in for it.
      if (!this.getCurrentUser()?.token) throw error;
    });
    if (token) options.headers = { ...options.headers, Authorization: `Bearer ${token.trim()}` };
  }
}
