import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { catchError, firstValueFrom, of, throwError, type Observable } from 'rxjs';
import { hasCode } from '../api/api-error.ts';
import { httpApi } from '../api/http-api.ts';
import { loadKubeConfig } from '../api/kubeconfig.ts';
import { Namespace } from '../objects/builtin-kinds.ts';
import { createCluster, type Cluster } from '../watch/cluster.ts';
import { freePorts, startDaemon, type Daemon } from './daemon.ts';
import { downloadEnvtest } from './envtest.ts';
import { findProgram, obtain, type ObtainOptions, type Toolset } from './programs.ts';

const KUBERNETES = '1.34';

/** etcd, kube-apiserver and kubectl, for `findProgram` and `obtain`. */
export const controlPlaneTools: Toolset = {
  name: `kubernetes-${KUBERNETES}`,
  programs: ['etcd', 'kube-apiserver'],
  condaPackages: [`kubernetes-server=${KUBERNETES}`, 'kubernetes-client', 'etcd'],
  download: (bin, options) => downloadEnvtest(KUBERNETES, bin, options),
};

/** The options of `startControlPlane`. */
export interface ControlPlaneOptions extends ObtainOptions {
  /** Runs kube-controller-manager with these controllers, such as `garbage-collector-controller`. */
  readonly controllers?: readonly string[];
  readonly apiServerArgs?: readonly string[];
}

/** A running etcd and kube-apiserver. `await using` stops them. */
export interface ControlPlane extends AsyncDisposable {
  /** As an administrator. */
  readonly cluster: Cluster;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly kubectl: string | undefined;
  /** Removed on `stop`. */
  readonly folder: string;
  readonly port: number;
  readonly etcdUrl: string;
  /** Writes a self-contained kubeconfig for another user, or for a proxy's port, and returns its path. */
  writeKubeconfig(user?: object, port?: number): Promise<string>;
  /** Kills the API server. What etcd holds stays. */
  stopApiServer(): Promise<void>;
  startApiServer(): Promise<void>;
  /** Copies what etcd holds. The result restarts both servers on that copy, as a restore from a backup does. */
  backUp(): Promise<() => Promise<void>>;
  stop(): Promise<void>;
}

/**
 * A real, throwaway etcd and kube-apiserver on loopback. There are no nodes, so pods never run.
 *
 * @example
 * ```ts
 * import { startControlPlane } from 'kube-weir/testing';
 *
 * await using plane = await startControlPlane();
 * console.log(plane.kubeconfig);
 * ```
 */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { controllers, apiServerArgs = [], env, signal } = options;
  await obtain(controlPlaneTools, options);
  const [port = 0, clientPort, peerPort] = await freePorts(3);
  const folder = await mkdtemp(join(tmpdir(), 'weir-'));
  const [kubeconfig, signingKey, tokens] = ['kubeconfig', 'signing.key', 'tokens.csv'].map((name) =>
    join(folder, name),
  ) as [string, string, string];
  const etcdUrl = `http://127.0.0.1:${clientPort}`;
  const admin = { token: randomUUID() };
  const cluster = createCluster(httpApi(() => loadKubeConfig(kubeconfig)));
  const daemons = new Map<string, Daemon>();

  function start(program: string, args: readonly string[]): Daemon {
    const path = findProgram(program, controlPlaneTools, env);
    if (!path) throw new Error(`cannot find ${program}: add it to the PATH`);
    const daemon = startDaemon(path, args);
    daemons.set(program, daemon);
    return daemon;
  }

  async function writeKubeconfig(
    user: object = admin,
    via = port,
    path = `${kubeconfig}-${randomUUID()}`,
  ): Promise<string> {
    const ca = await readFile(join(folder, 'apiserver.crt'), 'base64');
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'weir',
      contexts: [{ name: 'weir', context: { cluster: 'weir', user: 'weir' } }],
      clusters: [
        { name: 'weir', cluster: { server: `https://127.0.0.1:${via}`, 'certificate-authority-data': ca } },
      ],
      users: [{ name: 'weir', user }],
    };
    await writeFile(path, dump(config), { mode: 0o600 });
    return path;
  }

  const etcdData = join(folder, 'etcd');
  const startEtcd = (): Promise<void> =>
    start('etcd', [
      `--data-dir=${etcdData}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
      '--unsafe-no-fsync',
    ]).ready(async () => (await fetch(`${etcdUrl}/version`)).text(), signal);

  async function backUp(): Promise<() => Promise<void>> {
    const copy = `${etcdData}-${randomUUID()}`;
    const pid = daemons.get('etcd')?.pid ?? NaN;
    // Paused, its files are as a crash would leave them, which etcd recovers from.
    process.kill(pid, 'SIGSTOP');
    await cp(etcdData, copy, { recursive: true }).finally(() => process.kill(pid, 'SIGCONT'));
    return async () => {
      for (const program of ['kube-apiserver', 'etcd']) await daemons.get(program)?.stop();
      await rm(etcdData, { recursive: true });
      await cp(copy, etcdData, { recursive: true });
      await startEtcd();
      await startApiServer();
    };
  }

  const launchApiServer = (): Promise<void> =>
    start('kube-apiserver', [
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${folder}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--authorization-mode=RBAC',
      `--token-auth-file=${tokens}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      '--service-cluster-ip-range=10.96.0.0/16',
      // No controller makes the default service account that this plugin wants of every pod.
      '--disable-admission-plugins=ServiceAccount',
      ...apiServerArgs,
    ]).ready(async () => {
      await writeKubeconfig(admin, port, kubeconfig);
      await firstValueFrom(cluster.api.read('/readyz').pipe(catchError(plainTextIsFine)));
      await firstValueFrom(cluster.api.request({ verb: 'get', kind: Namespace, name: 'default' }));
    }, signal);

  // On a loaded machine, kube-apiserver now and then fails to become ready.
  const startApiServer = (): Promise<void> =>
    launchApiServer().catch(async () => {
      signal?.throwIfAborted();
      await daemons.get('kube-apiserver')?.stop();
      return launchApiServer();
    });

  async function stop(): Promise<void> {
    cluster.api.close();
    await Promise.all([...daemons.values()].map((daemon) => daemon.stop()));
    await rm(folder, { recursive: true, force: true });
  }

  try {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    await writeFile(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o600 });
    await writeFile(tokens, `${admin.token},admin,admin,system:masters\n`, { mode: 0o600 });
    await startEtcd();
    await startApiServer();
    if (controllers) {
      start('kube-controller-manager', [
        `--kubeconfig=${kubeconfig}`,
        `--controllers=${controllers.join()}`,
        '--leader-elect=false',
        '--secure-port=0',
      ]);
    }
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    cluster,
    kubeconfig,
    kubectl: findProgram('kubectl', controlPlaneTools, env),
    folder,
    port,
    etcdUrl,
    writeKubeconfig,
    startApiServer,
    stopApiServer: async () => daemons.get('kube-apiserver')?.stop(),
    backUp,
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

// A ready server answers "ok", which is not JSON.
function plainTextIsFine(error: unknown): Observable<unknown> {
  return hasCode(error, 502) ? of(undefined) : throwError(() => error);
}
