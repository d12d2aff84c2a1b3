import {
  startControlPlane,
  type ControlPlane,
  type ControlPlaneOptions,
} from '../../streams/control-plane/control-plane.ts';
import { crdsOf, installCrd } from '../../streams/host/crds.ts';
import { configKindOf, type Config, type Program } from '../../streams/host/program.ts';
import { runProgram } from '../../streams/host/run.ts';
import { jsonLogger } from '../../streams/log.ts';
import { TestClient } from '../client.ts';

/** The options of `startOperator`. */
export interface StartOperatorOptions extends ControlPlaneOptions {
  /** The `spec` of the program's config resource. Default: every section, as `{}`. */
  readonly config?: Config['spec'];
  /** As typed, by camel-cased name. */
  readonly flags?: Readonly<Record<string, string>>;
}

/** An operator that runs against a real API server. `await using` stops it. */
export interface Operator extends AsyncDisposable {
  readonly plane: ControlPlane;
  /** As an administrator. A wait that fails shows the operator's log. */
  readonly client: TestClient;
  /** Where each replica serves health and metrics. */
  readonly urls: readonly string[];
  /** All that it has logged. */
  log(): string;
  stop(): Promise<void>;
}

const SHOWN_LINES = 40;

/** A client whose failed waits show the end of an operator's log. */
export function clientShowing(plane: ControlPlane, lines: readonly string[]): TestClient {
  return new TestClient(
    plane.cluster.api,
    () => `The operator's log:\n${lines.slice(-SHOWN_LINES).join('\n')}`,
  );
}

export async function isReady(url: string): Promise<boolean> {
  return fetch(`${url}/readyz`).then(
    async (response) => (await response.text(), response.ok),
    () => false,
  );
}

/**
 * Starts a throwaway control plane, installs a program's CRDs, and runs it in this process as an administrator,
 * with its webhooks served. It resolves once the program is ready.
 *
 * @example
 * ```ts
 * import { ConfigMap, type Program } from 'kube-weir';
 * import { startOperator } from 'kube-weir/testing';
 *
 * declare const program: Program;
 * await using operator = await startOperator(program);
 * await operator.client.waitFor(ConfigMap, 'default/welcome');
 * ```
 */
export async function startOperator(program: Program, options: StartOperatorOptions = {}): Promise<Operator> {
  const { flags = {}, config } = options;
  const { onlyNamespace } = flags;
  const isNamespaced = onlyNamespace !== undefined;
  await using started = new AsyncDisposableStack();
  const plane = started.use(await startControlPlane(options));
  const lines: string[] = [];
  const client = clientShowing(plane, lines);
  await Promise.all(
    crdsOf(program, undefined, { isNamespaced }).map((crd) => installCrd(plane.cluster, crd)),
  );
  if (program.config || config) {
    await client.apply(configKindOf(program, isNamespaced), {
      metadata: { name: flags.configName ?? 'default', namespace: onlyNamespace },
      spec: config ?? Object.fromEntries(program.reconcilers.map(({ section }) => [section, {}])),
    });
  }
  const anyPort = '127.0.0.1:0';
  const local = {
    httpAddress: anyPort,
    debugAddress: anyPort,
    webhookAddress: anyPort,
    webhookHost: '127.0.0.1',
  };
  const log = jsonLogger({
    write: (line: string) => lines.push(line.trimEnd()),
  } as unknown as NodeJS.WritableStream);
  const { url } = started.use(
    await runProgram(
      program,
      { namespace: 'default', ...local, ...flags, kubeconfig: plane.kubeconfig },
      log,
    ),
  );
  await client.eventually(() => isReady(url));
  const resources = started.move();
  const stop = (): Promise<void> => resources.disposeAsync();
  return { plane, client, urls: [url], log: () => lines.join('\n'), stop, [Symbol.asyncDispose]: stop };
}
