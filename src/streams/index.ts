// Plain data
export { Annotations } from './objects/annotations.ts';
export * from './objects/builtin-kinds.ts';
export {
  conditionSchema,
  currentCondition,
  findCondition,
  withCondition,
  type Condition,
} from './objects/conditions.ts';
export { isJsonObject, sameData, type JsonObject } from './objects/json.ts';
export {
  apiVersionOf,
  defineKind,
  resourceOf,
  splitApiVersion,
  type Kind,
  type ObjectOf,
} from './objects/kind.ts';
export { namespaceNameSchema, objectNameSchema, referenceSchema } from './objects/names.ts';
export {
  isDeleting,
  keyFor,
  keyOf,
  nameFromKey,
  withMetadata,
  withoutStatus,
  type KubeObject,
  type Labels,
  type ObjectKey,
  type ObjectMeta,
  type ObjectName,
  type OwnerReference,
  type UnknownObject,
} from './objects/object.ts';
export { isOwnedBy, ownerReference, ownersOf } from './objects/owners.ts';
export { parse, parseStored } from './objects/parse.ts';
export {
  labelMatcher,
  labelSelectorSchema,
  parseSelector,
  selectsEverything,
  type LabelSelector,
} from './objects/selector.ts';
export { textValue } from './objects/text-value.ts';
export { parseYamlDocuments } from './objects/yaml.ts';

// Custom kinds
export { crdOf } from './crd/crd.ts';
export { defineCustomKind, withVersion, type CustomKind, type CustomKindOptions } from './crd/custom-kind.ts';
export type { OpenApiSchema } from './crd/open-api.ts';
export { cel, listMap, openApiSchema, type CelRule } from './crd/schemas.ts';

// Controllers and webhooks
export { optional } from './controller/children.ts';
export type { CleanupContext, Controller, ControllerContext } from './controller/controller.ts';
export { defineController } from './controller/define-controller.ts';
export type { KindReader } from './controller/kind-reader.ts';
export { ready, waiting, type Readiness, type ReadinessOptions } from './controller/readiness.ts';
export {
  mutating,
  validating,
  type AdmissionRequest,
  type Webhook,
  type WebhookOptions,
} from './webhooks/webhook.ts';

// Time and failure
export type { Backoff } from './backoff.ts';
export { timestamp, type Clock } from './clock.ts';
export { asError, InputError, TerminalError } from './errors.ts';

// The API server
export { ApiError, hasCode, isTransient, unlessNotFound } from './api/api-error.ts';
export type { Api, ApiRequest } from './api/api.ts';
export type { KindQuery, ServedKind } from './api/discovery.ts';
export { httpApi } from './api/http-api.ts';
export { KubeConfig, loadKubeConfig } from './api/kubeconfig.ts';
export { proxyEnv } from './api/proxy.ts';

// Collections
export { type Change } from './collection/change.ts';
export { SYNCED, type Collection, type CollectionState } from './collection/collection.ts';
export { deriveAsync } from './collection/derive-async.ts';
export { derive } from './collection/derive.ts';
export { byNamespace, defineIndex, type Index } from './collection/indexes.ts';
export { localCollection, type LocalCollection } from './collection/local-collection.ts';
export { select, type Selection } from './collection/select.ts';
export { shareByKey } from './collection/share-by-key.ts';
export type { View } from './collection/store.ts';
export { named } from './collection/value.ts';

// Watches
export { createCluster, type Cluster, type WatchOptions } from './watch/cluster.ts';
export { watchDiscovered } from './watch/discovered.ts';
export { watchOnDemand, type OnDemand } from './watch/on-demand.ts';
export { scopeFields, scopeMatcher, watchNamespaces, watchScoped, type Scope } from './watch/scope.ts';

// Operators
export { changed } from './operators/changed.ts';
export { debouncePerKey, type Debounce } from './operators/debounce-per-key.ts';
export { distinctMap } from './operators/distinct-map.ts';
export { generationChanged } from './operators/generation-changed.ts';
export { perGroup } from './operators/per-group.ts';
export { perIndex, type IndexGroup } from './operators/per-index.ts';
export { perObject } from './operators/per-object.ts';
export { switchWhenReady } from './operators/switch-when-ready.ts';
export { wake } from './operators/wake.ts';

// Reconciling
export type { Activity } from './activity.ts';
export { describeCause, hasCause, type Cause } from './cause.ts';
export { firstUnlessAborted } from './control/abortable.ts';
export type { Context, Reconcile } from './control/context.ts';
export { eachObject, reportingFailures, type ReconcileObject } from './control/each-object.ts';
export type { Events, EventMessage } from './control/events.ts';
export { hasFinalizer, setFinalizer, withFinalizer } from './control/finalizer.ts';
export { leaderElection, type Election } from './control/leader-election.ts';
export type { Leadership } from './control/leadership.ts';
export type { LiveReader } from './control/live-reader.ts';
export type { Reader } from './control/reader.ts';
export { reconcile, type ReconcileOptions } from './control/reconcile.ts';
export { TrackedReads } from './control/tracked-reads.ts';
export { workQueue } from './control/work-queue.ts';
export { gone, requeueAfter, type Outcome, type Report, type Trigger } from './control/work.ts';
export type { ApplyOptions, DeleteOptions, Part, UpdateOptions, Writer } from './control/writer.ts';

// A process
export { addRunFlags, commandFor, main, untilSignalled, withCluster } from './host/command.ts';
export { crdsOf, installCrd } from './host/crds.ts';
export { durationSchema } from './host/duration.ts';
export { addFlags, switchFlag } from './host/flags.ts';
export type { OwnMetrics } from './host/own-metrics.ts';
export { onceLoaded } from './host/once-loaded.ts';
export { configKindOf, crdFamilies, rulesOf, type Config, type Program } from './host/program.ts';
export { allow, type Rule } from './host/rbac.ts';
export {
  defineReconciler,
  type Notice,
  type QueueChoices,
  type Reconciler,
  type BackgroundService,
  type Runtime,
} from './host/reconciler.ts';
export { runFlags, runProgram, type Running } from './host/run.ts';
export { addressSchema, type Address } from './host/serve.ts';
