import { pino } from 'pino';
import { Registry } from 'prom-client';
import { firstValueFrom, isObservable, map, NEVER, of, shareReplay, startWith, type Observable } from 'rxjs';
import type * as z from 'zod';
import { alwaysLeading } from '../streams/control/leadership.ts';
import { Health } from '../streams/host/health.ts';
import { ownMetrics } from '../streams/host/own-metrics.ts';
import { commonSchema } from '../streams/host/program.ts';
import { runtimeFor, type HostContext } from '../streams/host/runtime.ts';
import {
  createCluster,
  parse,
  reconcile,
  type Activity,
  type Cluster,
  type Leadership,
  type Notice,
  type Outcome,
  type Reconcile,
  type Reconciler,
  type Runtime,
} from '../streams/index.ts';
import { virtualClock } from './marbles.ts';
import { MemoryApi } from './memory-api.ts';

/** A cluster whose API server is in memory and whose time is virtual. */
export function memoryCluster(api: MemoryApi = new MemoryApi()): Cluster & { readonly api: MemoryApi } {
  return { ...createCluster(api, { clock: virtualClock }), api };
}

/** Runs a reconcile function once, with a real context on the given cluster. */
export function reconcileOnce(cluster: Cluster, run: Reconcile, key: string): Promise<Outcome> {
  return firstValueFrom(
    of({ key, causes: ['test'] }).pipe(
      reconcile(run, { cluster }),
      map(({ outcome }) => outcome),
    ),
  );
}

export interface MemoryRuntimeOptions<Settings> {
  /** The section as a user writes it, or a stream of edits. Default `{}`. */
  readonly settings?: Settings | Observable<Settings>;
  /** As typed, by camel-cased name. */
  readonly flags?: Record<string, string>;
  readonly cluster?: Cluster;
  readonly leadership?: Leadership;
  readonly observe?: (activity: Activity) => void;
}

/**
 * What the host would give a reconciler. Promises do not run in virtual time, so in a marble test replace its
 * `reconcile` to see the triggers: `{ ...runtime, reconcile: () => (triggers$) => triggers$ }`.
 */
export function memoryRuntime<Settings extends z.ZodObject, Flags extends z.ZodObject>(
  reconciler: Reconciler<Settings, Flags>,
  {
    settings,
    flags = {},
    cluster = memoryCluster(),
    leadership = alwaysLeading,
    observe = () => undefined,
  }: MemoryRuntimeOptions<z.input<Settings>> = {},
): Runtime<z.output<Settings>, z.output<Flags>> & { readonly notices$: Observable<readonly Notice[]> } {
  const process: HostContext = {
    cluster,
    leadership,
    observe,
    component: 'weir',
    namespace: 'default',
    log: pino({ level: 'silent' }),
    draining$: of(false),
    services: new Map(),
    metrics: ownMetrics(new Registry()),
    connect: () => memoryCluster(),
    settingsOf: () => of(undefined),
  };
  const active$ = (isObservable(settings) ? settings : NEVER.pipe(startWith(settings ?? {}))).pipe(
    map((section) => ({
      settings: parse(reconciler.settings, section),
      ...parse(commonSchema(reconciler), section),
    })),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
  const health = new Health();
  const runtime = runtimeFor(
    process,
    reconciler,
    active$,
    reconciler.flags ? parse(reconciler.flags, flags) : {},
    health,
  );
  return {
    ...(runtime as Runtime<z.output<Settings>, z.output<Flags>>),
    notices$: health.report$.pipe(map(({ notices }) => notices)),
  };
}
