import type { Observable } from 'rxjs';
import type * as z from 'zod';
import type { Collection } from '../collection/collection.ts';
import type { Context } from '../control/context.ts';
import type { Outcome, Trigger } from '../control/work.ts';
import type { OwnMetrics } from '../host/own-metrics.ts';
import type { Reconciler, Runtime } from '../host/reconciler.ts';
import type { Kind, Writable } from '../objects/kind.ts';
import type { KubeObject } from '../objects/object.ts';
import type { AdmissionRequest } from '../webhooks/webhook.ts';
import type { KindReader } from './kind-reader.ts';
import type { Readiness } from './readiness.ts';

/** What a controller's `cleanup` may do: a run's context, with reads by kind. */
export interface CleanupContext<Settings = unknown> extends Omit<Context, 'read'> {
  /** An edit of them wakes every object. */
  readonly settings: Settings;
  readonly read: KindReader;
  readonly metrics: OwnMetrics;
  /** The objects of a kind in `owns` whose controller is this object, whoever made them. A change to them wakes it. */
  readonly children: <C extends KubeObject>(kind: Kind<C>) => Promise<C[]>;
  /** Whether the cluster has an `optional` kind now. Its coming or going wakes the object. */
  readonly serves: (kind: Kind) => Promise<boolean>;
}

/** What a controller's `reconcile` may do. */
export interface ControllerContext<Settings = unknown> extends CleanupContext<Settings> {
  /**
   * Applies a child, by default in the object's namespace and with it as the controller, and returns the child as
   * it now is. A change to the child wakes the object. It throws if something else has that name.
   */
  readonly own: <C extends KubeObject, Input extends KubeObject>(
    kind: Kind<C, Input>,
    child: Writable<C, Input>,
  ) => Promise<C>;
}

type StatusOf<T> = T extends { status?: infer Status } ? Partial<NonNullable<Status>> : never;
type Eventually<T> = T | Promise<T>;

/** What `defineController` takes. */
export interface Controller<
  T extends KubeObject,
  Input extends KubeObject,
  Settings extends z.ZodObject,
> extends Partial<Pick<Reconciler, 'summary' | 'concurrency' | 'rules' | 'webhooks'>> {
  /** Its section in the config, its field manager, and its name in logs. Default: the kind's, such as `webApp`. */
  readonly name?: string;
  /** With `scopeFields` spread in, they choose the objects that it reconciles. */
  readonly settings?: Settings;
  /** The kinds that it may `own`. They are watched, and it may create, patch and delete them. */
  readonly owns?: readonly Kind[];
  /** The kinds that it may `read`. They are watched, Secrets as metadata alone. */
  readonly reads?: readonly Kind[];
  /** Makes the world match one object. A throw makes it not Ready, and is retried unless it is an `InputError`. */
  readonly reconcile: (
    object: T,
    context: ControllerContext<z.output<Settings>>,
  ) => Eventually<Readiness<StatusOf<T>>>;
  /** Runs when the object is deleted, which waits until it returns nothing. It may run although `reconcile` never did. */
  readonly cleanup?: (object: T, context: CleanupContext<z.output<Settings>>) => Eventually<Outcome | void>;
  /** The finalizer that `cleanup` has. Default: `GROUP/NAME`, in lower case. */
  readonly finalizer?: string;
  /** A mutating webhook on the kind, for defaults that a schema cannot give. */
  readonly mutate?: (object: T, request: AdmissionRequest<T>) => Eventually<Writable<T, Input> | void>;
  /** A validating webhook on the kind. Throw an `InputError` to refuse. */
  readonly validate?: (object: T, request: AdmissionRequest<T>) => Eventually<void>;
  /** Any further stream of keys to wake, such as a message queue's. `objects` is the watch on the kind. */
  readonly triggers?: (
    runtime: Runtime<z.output<Settings>>,
    objects: Collection<T>,
  ) => Observable<Trigger | string>;
}
