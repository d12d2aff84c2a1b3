import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import * as z from 'zod';
import type { Observe } from '../activity.ts';
import { httpApi } from '../api/http-api.ts';
import { loadKubeConfig } from '../api/kubeconfig.ts';
import { systemClock } from '../clock.ts';
import { leaderElection, type ElectionOptions } from '../control/leader-election.ts';
import { asError } from '../errors.ts';
import { Lease } from '../objects/builtin-kinds.ts';
import { keyFor } from '../objects/object.ts';
import { parse } from '../objects/parse.ts';
import { namespaceNameSchema, objectNameSchema } from '../objects/names.ts';
import { createCluster } from '../watch/cluster.ts';
import { durationSchema } from './duration.ts';
import { Failures } from './failures.ts';
import { switchFlag } from './flags.ts';
import { startHost, type Host } from './host.ts';
import { Inspector } from './inspect/inspector.ts';
import { leaderMetadata, replicaName } from './inspect/leaders.ts';
import { inspectorRoutes } from './inspect/routes.ts';
import { createLogger, logActivity, logStrayErrors } from './logs.ts';
import { createMetrics, type Metrics } from './metrics.ts';
import { ownMetrics } from './own-metrics.ts';
import { webhooksOf, type Program } from './program.ts';
import type { BackgroundService, Runtime } from './reconciler.ts';
import { addSectionMetrics } from './section-metrics.ts';
import { addressSchema, serve, type Route } from './serve.ts';

export const DEBUG_ADDRESS = '127.0.0.1:7070';
/** With the grace that a watch gets, a server that has gone silent is noticed within 12 s. */
const PROBE_SECONDS = 8;

const secondsSchema = durationSchema
  .transform((ms) => Math.round(ms / 1000))
  .refine((seconds) => seconds >= 1, 'must be at least 1s');

/** The flags that every program's `run` takes. Pick from them for commands of your own. */
export const runFlags = z.object({
  kubeconfig: z.string().optional().meta({
    value: 'file',
    description: "default: KUBECONFIG, ~/.kube/config, or the pod's service account",
  }),
  configName: objectNameSchema
    .default('default')
    .meta({ value: 'name', description: 'the config resource to follow (default: default)' }),
  namespace: namespaceNameSchema.optional().meta({
    value: 'name',
    description: "where the Lease lives (default: POD_NAMESPACE, else the context's)",
  }),
  onlyNamespace: namespaceNameSchema.optional().meta({
    value: 'name',
    description:
      'handle only this namespace, so that a Role is enough; the config resource is then there too',
  }),
  onlyNamespaces: z
    .string()
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(namespaceNameSchema).min(1))
    .optional()
    .meta({
      value: 'names',
      description:
        'watch namespaced kinds only in these comma-separated namespaces, so that a Role in each is enough',
    }),
  httpAddress: addressSchema
    .prefault(':8080')
    .meta({ value: 'host:port', description: 'serves /healthz, /readyz and /metrics (default: :8080)' }),
  debugAddress: addressSchema.prefault(DEBUG_ADDRESS).meta({
    value: 'host:port',
    description: 'where the live page and the history for why are served (default: 127.0.0.1:7070)',
  }),
  enableLeaderElection: switchFlag('write only while holding the Lease (default: true)', true),
  leaderElectionLockName: objectNameSchema
    .optional()
    .meta({ value: 'name', description: 'the Lease (default: COMMAND-CONFIGNAME)' }),
  leaseDuration: secondsSchema
    .prefault('15s')
    .meta({ value: 'duration', description: 'how long standbys wait for a silent leader (default: 15s)' }),
  watchTimeout: secondsSchema
    .prefault('60s')
    .meta({ value: 'duration', description: 'how soon a single stalled watch is noticed (default: 60s)' }),
});

/** The flags of a program that has webhooks. */
export const webhookFlags = z.object({
  webhookAddress: addressSchema
    .optional()
    .meta({ value: 'host:port', description: 'serves the webhooks (default: they are not served)' }),
  webhookHost: z.string().trim().min(1).optional().meta({
    value: 'host',
    description:
      'outside a cluster: where the API server reaches this process, which then registers its webhooks itself',
  }),
  webhookName: objectNameSchema.optional().meta({
    value: 'name',
    description: "names the webhooks' Service, Secret and configurations (default: COMMAND)",
  }),
  webhookCertDir: z.string().optional().meta({
    value: 'folder',
    description: 'holds tls.crt and tls.key (default: a certificate is issued, and kept in a Secret)',
  }),
  webhookCertValidity: durationSchema
    .refine((ms) => ms >= 8000, 'must be at least 8s')
    .prefault('2160h')
    .meta({
      value: 'duration',
      description: 'the life of an issued certificate, which is renewed half-way (default: 2160h)',
    }),
  webhookShutdownDelay: durationSchema.prefault('5s').meta({
    value: 'duration',
    description: 'how long webhooks are served after readiness fails (default: 5s)',
  }),
});

/** A program that has started. `await using` stops it. */
export interface Running extends AsyncDisposable {
  /** Where health and metrics are served. */
  readonly url: string;
  /** The live page, unless its address was taken. */
  readonly debugUrl: string | undefined;
  readonly stop: () => Promise<void>;
}

/** What the `run` command does. `rawFlags` holds the flags' text by their camel-cased names. */
export async function runProgram(program: Program, rawFlags: object, logger?: Logger): Promise<Running> {
  const flags = parse(runFlags, rawFlags);
  const kubeConfig = loadKubeConfig(flags.kubeconfig);
  const namespace =
    flags.namespace ??
    (process.env.POD_NAMESPACE ||
      kubeConfig.getContextObject(kubeConfig.currentContext)?.namespace?.trim() ||
      'default');

  const log = logger ?? (await createLogger());
  const { name, version = 'unknown' } = program;
  log.info({ version: program.version, node: process.versions.node }, 'starting %s', name);
  const metrics = createMetrics(systemClock);
  const failures = new Failures(systemClock, () => isLeading());
  const leaseName = { namespace, name: flags.leaderElectionLockName ?? `${name}-${flags.configName}` };
  const inspector = new Inspector(systemClock, failures, keyFor(leaseName));
  const observers: Observe[] = [
    metrics.observe,
    (activity) => failures.observe(activity),
    (activity) => inspector.observe(activity),
    logActivity(log),
  ];
  const observe: Observe = (activity) => observers.forEach((observer) => observer(activity));
  const { onlyNamespace, watchTimeout: watchSeconds } = flags;
  const connect: Runtime<unknown>['connect'] = (name, load) =>
    createCluster(httpApi(load, program.name), { name, observe, watchSeconds });
  const cluster = createCluster(
    httpApi(() => loadKubeConfig(flags.kubeconfig), program.name),
    {
      observe,
      watchSeconds,
      probeSeconds: PROBE_SECONDS,
      namespace: onlyNamespace,
      namespaces: flags.onlyNamespaces,
    },
  );

  const lease: ElectionOptions = {
    ...leaseName,
    identity: `${replicaName()}_${randomUUID()}`,
    metadata: () => leaderMetadata(name, flags.configName, debug?.port),
    leaseSeconds: flags.leaseDuration,
  };
  const election = flags.enableLeaderElection ? leaderElection(cluster, lease) : undefined;
  const isLeading: () => boolean = election?.isLeading ?? (() => true);
  metrics.gauge('leader_election_master_status', '1 on the leader, 0 on a standby.', ['name'], () => [
    [[lease.name], Number(isLeading())],
  ]);
  metrics.gauge('weir_build_info', 'Always 1. Its labels tell what runs.', ['program', 'version'], () => [
    [[name, version], 1],
  ]);
  addSectionMetrics(metrics, failures, () => host?.sections() ?? []);

  await using opened = new AsyncDisposableStack();
  opened.use(logStrayErrors(log));
  opened.defer(() => cluster.api.close());
  let host: Host | undefined = undefined;
  let webhookService: BackgroundService | undefined = undefined;
  let isStopping = false;
  const webhooks = webhooksOf(program);
  // Listing a kind may need its conversion webhook, which the Service reaches only on a ready replica.
  const waitsForSync = (): boolean => !webhookService || webhooks.converted.length === 0;
  const isReady = (): boolean =>
    !!host && !isStopping && (webhookService?.isReady() ?? true) && (!waitsForSync() || host.isReady());
  // Bound first, so that a process which cannot serve its probes has touched nothing.
  const probes = await serve(flags.httpAddress, '--http-address', probeRoutes(metrics, isReady));
  opened.defer(probes.close);
  const debugRoutes = inspectorRoutes(inspector, {
    program,
    configName: flags.configName,
    isLeading,
    holder: () => {
      const held: Lease | undefined = cluster.cachesOf(Lease, lease)[0]?.get(keyFor(lease));
      return held?.spec?.holderIdentity;
    },
    sections: () => host?.sections() ?? [],
  });
  const debug = await serve(flags.debugAddress, '--debug-address', debugRoutes).catch((error: unknown) =>
    log.warn('no live page: %s', asError(error).message),
  );
  opened.defer(() => debug?.close());
  if (webhooks.admission.length + webhooks.converted.length > 0) {
    const { webhookAddress: address, webhookName = name, ...rest } = parse(webhookFlags, rawFlags);
    const installation = { name: webhookName, namespace, onlyNamespace };
    if (address) {
      const { startWebhooks } = await import('./webhooks.ts');
      webhookService = await startWebhooks(webhooks, installation, rest, {
        address,
        cluster,
        log,
        observe,
        stateOf: (section) => host?.stateOf(section),
      });
      opened.defer(() => webhookService?.stop());
    }
  }
  const { configName } = flags;
  host = startHost(program, {
    cluster,
    connect,
    namespace,
    log,
    observe,
    election,
    failures,
    unserved: webhookService ? undefined : webhooks,
    configName,
    onlyNamespace,
    metrics: ownMetrics(metrics.registry),
    flags: rawFlags,
  });
  const urls = { url: probes.url, debugUrl: debug?.url };
  log.info({ ...urls, config: flags.configName, namespace }, 'started');
  const resources = opened.move();
  const stop = async (): Promise<void> => {
    isStopping = true;
    // The webhooks go last, because the runs that are finishing may write through them.
    await host.stop().finally(() => resources.disposeAsync());
  };
  return { ...urls, stop, [Symbol.asyncDispose]: stop };
}

function probeRoutes({ registry }: Metrics, isReady: () => boolean): Map<string, Route> {
  return new Map<string, Route>([
    ['/healthz', (response) => void response.end('ok\n')],
    [
      '/readyz',
      (response) => void (isReady() ? response.end('ok\n') : response.writeHead(503).end('not ready\n')),
    ],
    [
      '/metrics',
      async (response) =>
        void response.setHeader('content-type', registry.contentType).end(await registry.metrics()),
    ],
  ]);
}
