import { InputError, isDeleting, Service, setFinalizer, type Context } from '../../../../streams/index.ts';
import { readActualState } from '../actual-state.ts';
import { applyFor, type Applied } from '../apply.ts';
import { AwsInputError, RECHECK_MS } from '../aws-input-error.ts';
import type { OptionalReads } from '../aws/observe.ts';
import { narrowedTo } from '../cidrs.ts';
import { inboundSteps } from '../diff/frontend-sg.ts';
import { unlessInvalid } from '../manifests/annotations.ts';
import type { ActualState } from '../model.ts';
import { frontendSgName, listenerName, SERVICE_FINALIZER } from '../names.ts';
import { publishAddress, REASONS, reportIgnored, WARNING_REASONS } from '../publish.ts';
import { isSuccessorReady, retire } from '../retire.ts';
import type { StackRun } from '../stack-run.ts';
import { bindExisting } from '../stacks.ts';
import { revokeFromTargets } from '../targets/rules.ts';
import { asksForBalancer } from './annotations.ts';
import { parseService, sourcesOf, type ParsedService } from './manifest.ts';
import { LIMITS, planService, type ServicePlan } from './plan.ts';

type ServiceRun = StackRun<Service>;

/** Returns the milliseconds until the Service must run again, or undefined once it has nothing left in AWS. */
export async function deployService(run: ServiceRun): Promise<number | undefined> {
  const [service] = run.owners;
  if (!service || !asksForBalancer(service)) return remove(service, run);
  const { stack, account, access, context } = run;
  const inputs = { stack, settings: account.settings, finder: account.finder(access.query) };

  let parsed: ParsedService;
  try {
    parsed = parseService(service, account.settings);
  } catch (error) {
    return refuse(service, error, run);
  }
  const apply = applyFor(run);
  for (let current = service; ;) {
    const actual = await readActualState(readsFor(parsed), run);
    let plan: ServicePlan;
    try {
      plan = await planService(parsed, { ...inputs, actual });
    } catch (error) {
      return refuse(service, error, run);
    }
    current = await setFinalizer(context.write, Service, current, SERVICE_FINALIZER, true);
    const applied = await apply(plan, actual, await account.backendSg.find(access.query));
    if (!applied) continue;
    await publish(current, applied, plan.warnings, context);
    await reportIgnored(Service, service, parsed.ignored, context);
    const retireMs = await retire(applied, run);
    // A load balancer that is being replaced needs its rules for as long as it has the clients.
    if (lacksSecurityGroups(actual) && isSuccessorReady(applied)) {
      // The targets queue may still be adding the rules of an earlier edit. These reads wake the Service after it.
      for (const { arn } of applied.keptBindings)
        await context.read.get(run.statuses, arn, ({ targetRules }) => targetRules);
      await revokeFromTargets(run);
    }
    return Math.min(retireMs, applied.holdMs);
  }
}

function readsFor({ ports }: ParsedService): OptionalReads {
  const listeners = ports
    .map(({ listener }) => listener)
    .filter(({ attributes = {} }) => Object.keys(attributes).length > 0);
  return {
    wantsAttributesOf: new Set([
      ...ports.map(({ targetGroup }) => targetGroup.resource),
      ...listeners.map(listenerName),
    ]),
  };
}

function lacksSecurityGroups({ balancers }: ActualState): boolean {
  return balancers.some(({ securityGroups }) => securityGroups.length === 0);
}

/** A refused Service keeps its load balancer as it is, but for source ranges that let in less than it does. */
async function refuse(service: Service, error: unknown, run: ServiceRun): Promise<number> {
  if (!(error instanceof InputError)) throw error;
  await emitState(service, REASONS, error.message, run.context);
  const { frontendSg } = await readActualState({}, run);
  await bindExisting(run);
  const sources = unlessInvalid(() => sourcesOf(service)) ?? [];
  if (frontendSg && sources.length > 0) {
    const { id, inboundRules } = frontendSg;
    await run.access.run(
      inboundSteps({ id, name: frontendSgName(run.stack) }, inboundRules, narrowedTo(sources, inboundRules)),
    );
  }
  return error instanceof AwsInputError ? RECHECK_MS : Infinity;
}

async function remove(service: Service | undefined, run: ServiceRun): Promise<number | undefined> {
  const { account, access, context } = run;
  const apply = applyFor(run);
  const actual = await readActualState({}, run);
  const applied = await apply({ limits: LIMITS }, actual, await account.backendSg.find(access.query));
  if (applied) await retire(applied, run);
  const hasAddress =
    service &&
    !isDeleting(service) &&
    service.status?.loadBalancer?.ingress?.some(({ hostname }) =>
      actual.balancers.some((each) => each.hostname === hostname),
    );
  const current = hasAddress
    ? await context.write.updateStatus(Service, service, { ...service.status, loadBalancer: {} })
    : service;
  // Whatever `actual` says: an interrupted run may have deleted the load balancer already.
  if (!(await revokeFromTargets(run))) return Infinity;
  if (current) await setFinalizer(context.write, Service, current, SERVICE_FINALIZER, false);
  return undefined;
}

async function publish(
  service: Service,
  applied: Applied,
  warnings: readonly string[],
  context: Context,
): Promise<void> {
  // Clients stay with the old address until the new one answers.
  const hostname = isSuccessorReady(applied) ? applied.balancer?.hostname : undefined;
  const ports = service.spec?.ports?.map(({ port, protocol = 'TCP' }) => ({ port, protocol })) ?? [];
  // The API server takes an address only on a Service of this type.
  if (hostname && service.spec?.type === 'LoadBalancer')
    await publishAddress(Service, service, { hostname, ports, isAsWritten: warnings.length === 0 }, context);
  await emitState(service, REASONS, undefined, context);
  await emitState(service, WARNING_REASONS, warnings.join('; ') || undefined, context);
}

/** Emits one Warning while a problem lasts, and one Normal Event when it ends. */
export function emitState(
  service: Service,
  { refused, accepted, topic }: typeof REASONS & { readonly topic?: string },
  problem: string | undefined,
  { events }: Context,
): Promise<void> {
  return problem === undefined
    ? events.recovered(Service, service, {
        topic,
        reason: accepted,
        message: 'The Service is served as written',
      })
    : events.failing(Service, service, { topic, reason: refused, message: problem });
}
