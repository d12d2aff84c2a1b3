import type { Logger } from 'pino';
import type { MonoTypeOperatorFunction, Observable, OperatorFunction } from 'rxjs';
import type * as z from 'zod';
import type { KubeConfig } from '../api/kubeconfig.ts';
import type { Reconcile } from '../control/context.ts';
import type { ReconcileOptions } from '../control/reconcile.ts';
import type { Report, Trigger } from '../control/work.ts';
import type { CustomKind } from '../crd/custom-kind.ts';
import type { Cluster } from '../watch/cluster.ts';
import type { Webhook } from '../webhooks/webhook.ts';
import type { OwnMetrics } from './own-metrics.ts';
import type { Rule } from './rbac.ts';

/** Everything about a reconciler, said once. Its CRDs, role, flags and config reference derive from this. */
export interface Reconciler<
  Settings extends z.ZodObject = z.ZodObject,
  Flags extends z.ZodObject = z.ZodObject,
> {
  /** Its field in the config's `spec`, and its name in status, logs and metrics. */
  readonly section: string;
  /** One sentence for the config reference. */
  readonly summary: string;
  /** The host adds `concurrency` and `dryRun`. */
  readonly settings: Settings;
  /** The default for `concurrency`. Default 8. */
  readonly concurrency?: number;
  /** On `every-replica`, it runs without the Lease, and only its writes need it. Default `leader`. */
  readonly runsOn?: 'leader' | 'every-replica';
  readonly rules: readonly Rule[];
  /** What `crds install FAMILY` installs. Reconcilers may share a family. */
  readonly crds?: { readonly family: string; readonly kinds: readonly CustomKind[] };
  /** Admission webhooks. Every replica serves them, also while the section is off. */
  readonly webhooks?: readonly Webhook[];
  /** Flags of `run`: `vaultUrl` is `--vault-url`. Each parses a string, and its description is its help. */
  readonly flags?: Flags;
  /**
   * The base values that the section overrides, and whether flags alone turn the reconciler on. With `required`, the
   * process is not ready until the section has made its background service.
   */
  fromFlags?(
    flags: z.output<Flags>,
    namespace: string,
  ): { enabled?: boolean; required?: boolean; settings: Partial<z.input<Settings>> };
  /** The pipeline. It is subscribed while the section is on, on every replica, and again if it fails. */
  run(runtime: Runtime<z.output<Settings>, z.output<Flags>>): Observable<unknown>;
}

/**
 * Declares a reconciler, and infers the types of its settings and flags.
 *
 * @example
 * ```ts
 * import { allow, defineReconciler, eachObject, Namespace, wake, withMetadata } from 'kube-weir';
 * import * as z from 'zod';
 *
 * export const labeller = defineReconciler({
 *   section: 'labeller',
 *   summary: 'Labels every Namespace.',
 *   settings: z.object({ labels: z.record(z.string(), z.string()) }),
 *   rules: allow(['read', 'patch'], Namespace),
 *   run({ cluster, settings$, reconcile }) {
 *     const namespaces = cluster.watch(Namespace);
 *     const label = eachObject(namespaces, async (namespace, { read, write }) => {
 *       const { labels } = await read.value(settings$);
 *       await write.update(Namespace, namespace, withMetadata(namespace, { labels }));
 *     });
 *     return namespaces.changes$.pipe(wake(), reconcile(label, { inputs: [namespaces] }));
 *   },
 * });
 * ```
 */
export function defineReconciler<Settings extends z.ZodObject, Flags extends z.ZodObject>(
  reconciler: Reconciler<Settings, Flags>,
): Reconciler<Settings, Flags> {
  return reconciler;
}

/** A line in the config's status. */
export interface Notice {
  readonly message: string;
  /** A problem makes the reconciler Degraded, and the config not Ready. Other notices only inform. */
  readonly isProblem?: boolean;
}

/** Something that outlives its section, such as a server that must go on serving. */
export interface BackgroundService {
  /** Part of `/readyz`. */
  isReady(): boolean;
  /** Called at shutdown, once `/readyz` fails. */
  stop(): Promise<void>;
}

/** The options of `runtime.reconcile`. */
export type QueueChoices = Pick<ReconcileOptions, 'inputs' | 'reads' | 'runsOn' | 'backoff' | 'timeoutMs'> & {
  /** Tells a reconciler's further queues apart: `section/name`. */
  readonly name?: string;
};

/** What the host gives a reconciler's `run`. */
export interface Runtime<Settings, Flags = unknown> {
  /** Its watches count towards this reconciler's status and the process's readiness. */
  readonly cluster: Cluster;
  /** Emits at once, and then on each edit of this section. In a run, read it with `read.value`. */
  readonly settings$: Observable<Settings>;
  readonly flags: Flags;
  /** The process's own namespace. */
  readonly namespace: string;
  readonly log: Logger;
  /** Metrics of your own, served at `/metrics`. */
  readonly metrics: OwnMetrics;
  readonly leading$: Observable<boolean>;
  /** The `reconcile` operator, bound to this section's concurrency, dry run, leadership and metrics. */
  readonly reconcile: (run: Reconcile, choices?: QueueChoices) => OperatorFunction<Trigger, Report>;
  /** Shows triggers on the live page as having passed the filters. Put it before a debounce. */
  readonly trace: (name?: string) => MonoTypeOperatorFunction<Trigger>;
  /** Merge the result into the pipeline. The reconciler is Starting until `notices$` first emits. */
  readonly report: (notices$: Observable<readonly Notice[]>) => Observable<never>;
  /** Another section's settings, or undefined while it is off. */
  readonly settingsOf: (section: string) => Observable<unknown>;
  /** This reconciler's background service, which is made on first use. Sections that give one `name` share one. */
  readonly service: <R extends BackgroundService>(create: () => R, name?: string) => R;
  /** Another cluster, whose problems are the caller's to report. Call `api.close()` when done with it. */
  readonly connect: (name: string, load: () => KubeConfig) => Cluster;
}
