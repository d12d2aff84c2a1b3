import { EMPTY, merge, of, type Observable } from 'rxjs';
import {
  asError,
  changed,
  gone,
  hasFinalizer,
  InputError,
  isDeleting,
  localCollection,
  requeueAfter,
  wake,
  type Context,
  type Outcome,
  type Reconcile,
  type Runtime,
} from '../../../../streams/index.ts';
import { AwsInputError, RECHECK_MS } from '../aws-input-error.ts';
import { accessFor } from '../aws/account.ts';
import { filters, securityGroups } from '../aws/api.ts';
import { ExpiringCache } from '../aws/expiring-cache.ts';
import { isWorthAWarning } from '../aws/retry.ts';
import type { Section } from '../settings.ts';
import type { Shared } from '../stack-run.ts';
import { HEALTH_POLL_MS } from '../targets/sync.ts';
import { isAllowed } from './claims.ts';
import { syncBinding, type BindingRun } from './effects.ts';
import { FINALIZER, TargetGroupBinding } from './kind.ts';
import { descriptionFor, permissionsOf, revokeSteps } from './networking.ts';

/** One queue fills each binding's target group. Another revokes the rules that no binding asks for any more. */
export function bindingQueues({ cluster, reconcile }: Runtime<Section>, shared: Shared): Observable<unknown> {
  const { watches, account } = shared;
  if (account.settings.targetGroupBindings.length === 0) return EMPTY;
  const all = cluster.watch(TargetGroupBinding);
  const targetGroups: BindingRun['targetGroups'] = new ExpiringCache(cluster.clock, 1);
  const runWith = (context: Context): BindingRun => ({
    all,
    targetGroups,
    ...shared,
    access: accessFor(account, context),
    context,
  });
  const failingSince = new Map<string, number>();
  const edits$ = all.changes$.pipe(changed(inputsOf));
  // A run for an earlier spec may add a rule after the edit, so the end of each run counts as a change too.
  const attempted = localCollection<{ readonly inputs: unknown }>('Attempted TargetGroupBinding');
  const sync: Reconcile = async (key, context) => {
    const binding = (await context.read.untracked(all)).get(key);
    try {
      return await reconcileBinding(key, binding, failingSince, runWith(context));
    } finally {
      attempted.edit([[key, binding && { inputs: inputsOf(binding) }]]);
    }
  };
  const { services, slices, pods, nodes } = watches;
  const toAll = (): string[] => ['all'];
  return merge(
    edits$.pipe(wake(), reconcile(sync, { name: 'bindings', inputs: [services, slices, pods, nodes] })),
    merge(
      // The last binding may have gone just before a restart.
      of({ key: 'all', causes: ['the section started'] }),
      edits$.pipe(wake(toAll)),
      attempted.changes$.pipe(
        changed(({ inputs }) => inputs),
        wake(toAll),
      ),
    ).pipe(reconcile((_, context) => revokeUnwanted(runWith(context)), { name: 'binding-rules' })),
  );
}

function inputsOf({ spec, metadata }: TargetGroupBinding): unknown {
  return [spec, metadata.labels, metadata.deletionTimestamp];
}

async function reconcileBinding(
  key: string,
  binding: TargetGroupBinding | undefined,
  failingSince: Map<string, number>,
  run: BindingRun,
): Promise<Outcome | undefined> {
  const { events, clock } = run.context;
  const { targetGroupBindings, resync } = run.account.settings;
  const since = failingSince.get(key) ?? clock.elapsed();
  failingSince.delete(key);
  // One that no rule names may be upstream's, and is left alone.
  if (!binding || !isAllowed(targetGroupBindings, binding)) return gone();
  if (isDeleting(binding) && !hasFinalizer(binding, FINALIZER)) return gone();
  try {
    const isWaiting = await syncBinding(binding, run);
    if (isDeleting(binding)) return gone();
    await events.recovered(TargetGroupBinding, binding, {
      reason: 'SuccessfullyReconciled',
      message: 'Its targets are up to date',
    });
    return requeueAfter(isWaiting ? HEALTH_POLL_MS : resync);
  } catch (error) {
    failingSince.set(key, since);
    if (isWorthAWarning(error, clock.elapsed() - since))
      await events.failing(TargetGroupBinding, binding, {
        reason: 'FailedReconcile',
        message: asError(error).message,
      });
    if (error instanceof AwsInputError) return requeueAfter(Math.min(RECHECK_MS, resync));
    throw error;
  }
}

async function revokeUnwanted({
  all,
  watches,
  account: { settings },
  access,
  context: { read },
}: BindingRun): Promise<Outcome> {
  // AWS is read first, so that every rule which it shows was asked for by a spec that is read after.
  const groups = await securityGroups(access.query, filters({ 'vpc-id': settings.vpcId }));
  const wanted = [];
  for (const [, binding] of (await read.untracked(all)).entries()) {
    // One that a rule no longer names keeps what it has.
    const isKept = isAllowed(settings.targetGroupBindings, binding) || hasFinalizer(binding, FINALIZER);
    if (!isKept || isDeleting(binding)) continue;
    for (const rule of binding.spec?.networking?.ingress ?? [])
      wanted.push(...(await permissionsOf(binding, watches, read, [rule]).catch(noneIfBadInput)));
  }
  await access.run(revokeSteps(groups, wanted, descriptionFor(settings.clusterName)));
  return requeueAfter(settings.resync);
}

/** A rule that cannot be read asks for nothing. Its binding has the Warning. */
function noneIfBadInput(error: unknown): never[] {
  if (error instanceof InputError) return [];
  throw error;
}
