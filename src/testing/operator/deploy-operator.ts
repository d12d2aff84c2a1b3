import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { discoverKind } from '../../streams/api/discovery.ts';
import type { ControlPlane } from '../../streams/control-plane/control-plane.ts';
import { freePorts } from '../../streams/control-plane/daemon.ts';
import { CustomResourceDefinition, Namespace, type Deployment } from '../../streams/objects/builtin-kinds.ts';
import { isJsonObject } from '../../streams/objects/json.ts';
import { defineKind, splitApiVersion } from '../../streams/objects/kind.ts';
import type { UnknownObject } from '../../streams/objects/object.ts';
import { parseYamlDocuments } from '../../streams/objects/yaml.ts';
import type { TestClient } from '../client.ts';
import { startServiceProxy } from './service-proxy.ts';
import { clientShowing, isReady, type Operator } from './start-operator.ts';

/** The options of `deployOperator`. */
export interface DeployOperatorOptions {
  /** What the image would run, such as `['node', 'dist/main.js']`. */
  readonly command: readonly [string, ...string[]];
  /** Default `operator`. */
  readonly namespace?: string;
  /** Passes `--namespaced` to `manifests`. */
  readonly namespaced?: boolean;
  /** Default 1. */
  readonly replicas?: number;
  /** Further flags of `run`. */
  readonly args?: readonly string[];
  /** Further variables. Of this process's own, the replicas get only `PATH` and `TMPDIR`. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
}

/** What `deployOperator` returns. Stopping it ends its processes, and leaves the control plane and the objects. */
export interface DeployedOperator extends Operator {
  /** What `manifests` printed. */
  readonly manifests: readonly UnknownObject[];
}

const ServiceAccount = defineKind('v1', 'ServiceAccount', 'serviceaccounts', 'Namespaced');
const KILL_MS = 30_000;

/**
 * Applies what a built program's `manifests` prints, and runs its Deployment as child processes with the rights of
 * its ServiceAccount alone. It resolves once every replica is ready. It makes no config resource.
 *
 * @example
 * ```ts
 * import { ConfigMap } from 'kube-weir';
 * import { deployOperator, startControlPlane } from 'kube-weir/testing';
 *
 * await using plane = await startControlPlane();
 * await using operator = await deployOperator(plane, { command: ['node', 'dist/main.js'], replicas: 2 });
 * await operator.client.waitFor(ConfigMap, 'default/welcome');
 * ```
 */
export async function deployOperator(
  plane: ControlPlane,
  options: DeployOperatorOptions,
): Promise<DeployedOperator> {
  const {
    command: [file, ...first],
    namespace = 'operator',
    namespaced,
    replicas = 1,
    args = [],
    cwd,
  } = options;
  const env = { PATH: process.env.PATH, TMPDIR: process.env.TMPDIR, ...options.env };
  const flags = ['--image=operator', `--namespace=${namespace}`, ...(namespaced ? ['--namespaced'] : [])];
  const { stdout } = await promisify(execFile)(file, [...first, 'manifests', ...flags], {
    env,
    cwd,
    maxBuffer: 1 << 28,
  });
  const manifests = parseYamlDocuments(stdout).filter(Boolean) as UnknownObject[];
  const deployment = manifests.find(({ kind }) => kind === 'Deployment') as Deployment | undefined;
  const pod = deployment?.spec?.template.spec;
  const ownArgs = pod?.containers[0]?.args;
  if (!deployment || !pod || !ownArgs)
    throw new Error(`${options.command.join(' ')} manifests printed no Deployment`);

  const ports = await freePorts(2 * replicas);
  const urls = ports.slice(replicas).map((port) => `http://127.0.0.1:${port}`);
  await using started = new AsyncDisposableStack();
  const proxy = started.use(
    await startServiceProxy(async () => {
      const ready = await Promise.all(urls.map(isReady));
      return ports.filter((_, index) => ready[index]);
    }),
  );
  const lines: string[] = [];
  const client = clientShowing(plane, lines);
  await client.apply(Namespace, { metadata: { name: namespace } });
  for (const object of manifests) await applyManifest(plane, client, onLoopback(object, proxy.port));

  const {
    status: { token },
  } = await firstValueFrom(
    plane.cluster.api.request<{ status: { token: string } }>({
      verb: 'create',
      kind: ServiceAccount,
      namespace,
      name: pod.serviceAccountName,
      subresource: 'token',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} },
    }),
  );
  const kubeconfig = await plane.writeKubeconfig({ token });
  const hasWebhooks = ownArgs.some((arg) => arg.startsWith('--webhook-address'));
  const children = urls.map((url, index) => {
    // Of two flags with one name, the later counts.
    const local = [
      `--kubeconfig=${kubeconfig}`,
      `--http-address=${new URL(url).host}`,
      '--debug-address=127.0.0.1:0',
      ...(hasWebhooks ? [`--webhook-address=127.0.0.1:${ports[index]}`, '--webhook-shutdown-delay=0s'] : []),
    ];
    const name = `${deployment.metadata.name}-${index}`;
    const child = spawn(file, [...first, ...ownArgs, ...local, ...args], {
      cwd,
      env: { ...env, POD_NAME: name, POD_NAMESPACE: namespace },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on('line', (line) => lines.push(`${name} ${line}`));
    const kill = (): void => void child.kill('SIGKILL');
    process.once('exit', kill);
    const state = { hasEnded: false };
    const ended = Promise.allSettled([once(child, 'close')]).then(() => (state.hasEnded = true));
    started.defer(async () => {
      child.kill('SIGTERM');
      const deadline = setTimeout(kill, KILL_MS);
      await ended;
      clearTimeout(deadline);
      process.off('exit', kill);
    });
    return state;
  });

  const hasEnded = (): boolean => children.some((child) => child.hasEnded);
  await client.eventually(async () => hasEnded() || (await Promise.all(urls.map(isReady))).every(Boolean));
  const log = (): string => lines.join('\n');
  if (hasEnded()) throw new Error(`the operator ended before it was ready:\n${log()}`);
  const resources = started.move();
  const stop = (): Promise<void> => resources.disposeAsync();
  return { plane, client, urls, manifests, log, stop, [Symbol.asyncDispose]: stop };
}

async function applyManifest(plane: ControlPlane, client: TestClient, object: UnknownObject): Promise<void> {
  const { group, version } = splitApiVersion(object.apiVersion ?? '');
  const query = { group, kind: object.kind ?? '', versions: [version] };
  const kind = await firstValueFrom(discoverKind(plane.cluster.api, query));
  if (!kind) throw new Error(`the cluster does not serve ${object.kind} at ${object.apiVersion}`);
  await client.apply(kind, object);
  if (kind.kind === CustomResourceDefinition.kind)
    await client.waitFor(kind, object.metadata.name, 'Established');
}

/** No pod runs, so the Service becomes a name for this machine, and what refers to it gets the proxy's port. */
function onLoopback(object: UnknownObject, port: number): UnknownObject {
  if (object.kind === 'Service')
    return { ...object, spec: { type: 'ExternalName', externalName: 'localhost' } };
  return JSON.parse(JSON.stringify(object), (field, value: unknown) =>
    field === 'clientConfig' && isJsonObject(value) && isJsonObject(value.service)
      ? { ...value, service: { ...value.service, port } }
      : value,
  ) as UnknownObject;
}
