import {
  Ingress,
  keyOf,
  sameData,
  type Context,
  type Kind,
  type Service,
  type View,
} from '../../../streams/index.ts';
import { emitAdmissionEvent } from '../groups/index.ts';
import type { ConvergeResult } from './converge.ts';
import { isSuccessorReady } from './retire.ts';

export const REASONS = { refused: 'FailedBuildModel', accepted: 'SuccessfullyReconciled' };
export const DEPLOY_REASONS = { ...REASONS, refused: 'FailedDeployModel', topic: 'alb/deploy' };
export const WARNING_REASONS = { ...REASONS, refused: 'NotServedAsWritten', topic: 'alb/warnings' };

/** Writes each member's status and Events. One that was never accepted gets no address. */
export async function publish(
  result: ConvergeResult,
  latest: View<Ingress>,
  context: Context,
): Promise<void> {
  const { members, model, balancer } = result;
  const { events } = context;
  // Clients stay with the old address until the new one answers.
  const hostname = isSuccessorReady(result) ? balancer?.hostname : undefined;
  const ports =
    model?.listeners.map(({ port }) => ({ port, protocol: 'TCP' })).sort((a, b) => a.port - b.port) ?? [];
  for (const { ingress, error, wasServed, ignored, warnings } of members) {
    const now = latest.get(keyOf(ingress));
    // Write against the latest version to avoid a conflict, unless the Ingress has since changed groups.
    const current = now && sameData(now.metadata.finalizers, ingress.metadata.finalizers) ? now : ingress;
    const isAsWritten = !error && warnings.length === 0;
    if (hostname && (!error || wasServed))
      await publishAddress(Ingress, current, { hostname, ports, isAsWritten }, context);
    await emitAdmissionEvent(events, { ingress, refusal: error?.message }, REASONS);
    const refusal = warnings.join('; ') || undefined;
    if (!error) await emitAdmissionEvent(events, { ingress, refusal }, WARNING_REASONS);
    await reportIgnored(Ingress, ingress, ignored, context);
  }
}

export async function reportIgnored(
  kind: Kind,
  owner: Ingress | Service,
  ignored: readonly string[],
  { events }: Context,
): Promise<void> {
  const message = `Not implemented, so without effect: ${ignored.join(', ')}`;
  if (ignored.length > 0)
    await events.failing(kind, owner, { topic: 'alb/ignored', reason: 'IgnoredSettings', message });
}

interface Address {
  readonly hostname: string;
  readonly ports: { port: number; protocol: string }[];
  readonly isAsWritten: boolean;
}

export async function publishAddress<T extends Ingress | Service>(
  kind: Kind<T>,
  owner: T,
  { hostname, ports, isAsWritten }: Address,
  { write, events }: Context,
): Promise<void> {
  const shown = owner.status?.loadBalancer?.ingress ?? [];
  const summary = (entry: (typeof shown)[number]): unknown => [
    entry.hostname,
    entry.ports?.map(({ port, protocol }) => `${protocol || 'TCP'} ${port}`).sort(),
  ];
  if (sameData(shown.map(summary), [summary({ hostname, ports })])) return;
  await write.updateStatus(kind, owner, {
    ...owner.status,
    loadBalancer: { ingress: [{ hostname, ports }] },
  });
  if (shown[0]?.hostname !== hostname && isAsWritten)
    await events.happened(kind, owner, { reason: REASONS.accepted, message: `Served at ${hostname}` });
}
