import { EMPTY, map, merge, type Observable } from 'rxjs';
import * as z from 'zod';
import { hasCode, isTransient } from '../api/api-error.ts';
import type { Context } from '../control/context.ts';
import { eachObject, reportingFailures, type ReconcileObject } from '../control/each-object.ts';
import { withFinalizer } from '../control/finalizer.ts';
import { gone } from '../control/work.ts';
import { deferredChecks, isCustomKind } from '../crd/custom-kind.ts';
import { asError, InputError } from '../errors.ts';
import { allow } from '../host/rbac.ts';
import type { Reconciler, Runtime } from '../host/reconciler.ts';
import { Namespace } from '../objects/builtin-kinds.ts';
import { resourceOf, type Kind } from '../objects/kind.ts';
import { isDeleting, keyOf, withoutStatus, type KubeObject } from '../objects/object.ts';
import { changed } from '../operators/changed.ts';
import { wake } from '../operators/wake.ts';
import { scopeFields, watchScoped, type Scope } from '../watch/scope.ts';
import { checkSchema } from '../webhooks/admission.ts';
import { mutating, validating } from '../webhooks/webhook.ts';
import { Children, watchOwned } from './children.ts';
import type { Controller, ControllerContext } from './controller.ts';
import { KindReader, watchRead } from './kind-reader.ts';
import {
  outcomeOf,
  statusFor,
  waiting,
  withReadiness,
  type Readiness,
  type WithStatus,
} from './readiness.ts';

/**
 * A reconciler for the usual case: one kind whose objects each own a few others. Its watches, RBAC, CRD and webhooks
 * follow from what it declares. For a kind from `defineCustomKind` it keeps `observedGeneration` and the Ready
 * condition. For any other kind, whose status is not its own, it shows failures as Events.
 *
 * @example
 * ```ts
 * import { ConfigMap, defineController, Namespace, ready } from 'kube-weir';
 *
 * export const welcome = defineController(Namespace, {
 *   owns: [ConfigMap],
 *   async reconcile({ metadata: { name } }, { own }) {
 *     await own(ConfigMap, { metadata: { name: 'welcome', namespace: name }, data: { text: `Welcome to ${name}` } });
 *     return ready();
 *   },
 * });
 * ```
 */
export function defineController<
  T extends KubeObject,
  Input extends KubeObject,
  Settings extends z.ZodObject = z.ZodObject<Record<never, never>>,
>(kind: Kind<T, Input>, controller: Controller<T, Input, Settings>): Reconciler<Settings> {
  const {
    name = kind.kind.replace(/^[A-Z]+(?![a-z])|^./, (start) => start.toLowerCase()),
    owns = [],
    reads = [],
  } = controller;
  const custom = isCustomKind(kind) ? withReadiness(kind) : undefined;
  return {
    section: name,
    summary: controller.summary ?? `Reconciles ${resourceOf(kind)}.`,
    settings: controller.settings ?? (z.object({}) as Settings),
    concurrency: controller.concurrency,
    crds: custom && { family: name.toLowerCase(), kinds: [custom] },
    rules: [
      ...allow(['read'], kind, ...reads),
      ...allow(custom ? ['status'] : [], kind),
      ...allow(controller.cleanup ? ['patch'] : [], kind),
      ...allow(['read', 'create', 'patch', 'delete'], ...owns),
      ...allow(['read'], ...(controller.settings?.shape.namespaceSelector ? [Namespace] : [])),
      ...(controller.rules ?? []),
    ],
    webhooks: [
      ...(controller.mutate ? [mutating(kind, controller.mutate)] : []),
      ...(controller.validate ? [validating(kind, controller.validate)] : []),
      ...(controller.webhooks ?? []),
    ],
    run: (runtime) => pipeline<T, Input, Settings>(kind, { ...controller, name }, runtime),
  };
}

function pipeline<T extends KubeObject, Input extends KubeObject, Settings extends z.ZodObject>(
  kind: Kind<T>,
  controller: Controller<T, Input, Settings> & { readonly name: string },
  runtime: Runtime<z.output<Settings>>,
): Observable<unknown> {
  const { cluster, settings$, metrics, reconcile } = runtime;
  const {
    name,
    owns = [],
    reads = [],
    cleanup,
    finalizer = `${kind.group || 'kube-weir.dev'}/${name.toLowerCase()}`,
  } = controller;
  // Every object is watched, so that one which has left the scope is still cleaned up.
  const objects = cluster.watch(kind);
  const hasScope = Object.entries(scopeFields).some(
    ([field, schema]) => controller.settings?.shape[field] === schema,
  );
  const inScope = hasScope
    ? watchScoped(cluster, kind, settings$ as Observable<Scope>, { serverSide: [] })
    : undefined;
  const owned = owns.map((each) => watchOwned(cluster, kind, each));
  const readable = reads.map((each) => watchRead(cluster, each));
  const checkedKind = isCustomKind(kind) && deferredChecks(kind).length > 0 ? withReadiness(kind) : undefined;

  async function contextFor(
    object: T,
    context: Context,
  ): Promise<[ControllerContext<z.output<Settings>>, Children]> {
    const children = new Children(name, kind, object, owned, context);
    const serves = async (asked: Kind): Promise<boolean> => {
      const found = [...owned, ...readable].find((each) => resourceOf(each.kind) === resourceOf(asked));
      if (!found) throw new TypeError(`${asked.kind} is in neither owns nor reads`);
      return context.read.value(found.isServed$);
    };
    const extended = {
      ...context,
      metrics,
      serves,
      settings: await context.read.value(settings$),
      read: new KindReader(context.read, readable, object.metadata.namespace),
      own: (childKind: Kind, child: KubeObject) => children.own(childKind, child),
      children: (childKind: Kind) => children.list(childKind),
    };
    return [extended as ControllerContext<z.output<Settings>>, children];
  }

  async function converge(object: T, context: Context): Promise<Readiness> {
    // An object may be older than the webhook that checks this, or the webhook may not be served.
    if (checkedKind) checkSchema(checkedKind, withoutStatus(object));
    const [extended, children] = await contextFor(object, context);
    const readiness = await controller.reconcile(object, extended);
    if (typeof readiness?.isReady !== 'boolean')
      throw new TypeError(`the reconcile of ${name} must return ready() or waiting(reason)`);
    if (readiness.isReady) await children.prune();
    return readiness;
  }

  const apply = isCustomKind(kind)
    ? keepingReady(kind, converge)
    : reportingFailures<T>(kind, async (object, context) => outcomeOf(await converge(object, context)));
  const finalized = cleanup
    ? withFinalizer<T>(kind, finalizer, {
        apply,
        cleanup: reportingFailures(kind, async (object, context) =>
          cleanup(object, (await contextFor(object, context))[0]),
        ),
      })
    : apply;
  const run: ReconcileObject<T> = async (object, context) => {
    if (isDeleting(object)) return cleanup ? finalized(object, context) : gone();
    if (inScope && !(await context.read.get(inScope, keyOf(object), () => true))) return undefined;
    return finalized(object, context);
  };

  return merge(
    objects.changes$.pipe(changed(statusAside), wake()),
    (controller.triggers?.(runtime, objects) ?? EMPTY).pipe(
      map((each) => (typeof each === 'string' ? { key: each, causes: ['a trigger'] } : each)),
    ),
  ).pipe(
    reconcile(eachObject(objects, run), {
      inputs: [
        objects,
        ...(inScope ? [inScope] : []),
        ...[...owned, ...readable].map((each) => each.objects),
      ],
    }),
  );
}

function statusAside(object: KubeObject): unknown {
  return {
    ...object,
    apiVersion: undefined,
    kind: undefined,
    status: undefined,
    metadata: { ...object.metadata, resourceVersion: undefined },
  };
}

/** Writes each run's verdict, or its failure, to the status. */
function keepingReady<T extends KubeObject>(
  kind: Kind,
  converge: (object: T, context: Context) => Promise<Readiness>,
): ReconcileObject<T> {
  return async (object, context) => {
    const show = (readiness: Readiness): Promise<unknown> =>
      context.write.updateStatus(
        kind as Kind<WithStatus>,
        object,
        statusFor(object, readiness, context.clock.now()),
      );
    let readiness: Readiness;
    try {
      readiness = await converge(object, context);
    } catch (error) {
      const reason = (error instanceof InputError && error.reason) || 'ReconcileFailed';
      // A conflict is over by the next run, and must not make Ready flicker.
      if (!(hasCode(error, 409) && isTransient(error)))
        await show(waiting(reason, { message: asError(error).message }));
      throw error;
    }
    await show(readiness);
    return outcomeOf(readiness);
  };
}
