import { Ingress, keyOf, sameData, type Context, type View } from '../../../streams/index.ts';
import { emitAdmissionEvent } from '../groups/index.ts';
import type { ConvergeResult } from './converge.ts';
import { isSuccessorReady } from './retire.ts';

export const REASONS = { refused: 'FailedBuildModel', accepted: 'SuccessfullyReconciled' };
const WARNING_REASONS = { ...REASONS, refused: 'NotServedAsWritten', topic: 'alb/warnings' };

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
  const ports = model?.listeners.map(({ port }) => port).sort((a, b) => a - b) ?? [];
  for (const { ingress, error, wasServed, ignored, warnings } of members) {
    const now = latest.get(keyOf(ingress));
    // Write against the latest version to avoid a conflict, unless the Ingress has since changed groups.
    const current = now && sameData(now.metadata.finalizers, ingress.metadata.finalizers) ? now : ingress;
    const isAsWritten = !error && warnings.length === 0;
    if (hostname && (!error || wasServed))
      await publishAddress(current, { hostname, ports, isAsWritten }, context);
    await emitAdmissionEvent(events, { ingress, refusal: error?.message }, REASONS);
    const refusal = warnings.join('; ') || undefined;
    if (!error) await emitAdmissionEvent(events, { ingress, refusal }, WARNING_REASONS);
    const message = `Not implemented, so without effect: ${ignored.join(', ')}`;
    if (ignored.length > 0)
      await events.failing(Ingress, ingress, { topic: 'alb/ignored', reason: 'IgnoredSettings', message });
  }
}

async function publishAddress(
  ingress: Ingress,
  { hostname, ports, isAsWritten }: { hostname: string; ports: number[]; isAsWritten: boolean },
  { write, events }: Context,
): Promise<void> {
  const shown = ingress.status?.loadBalancer?.ingress ?? [];
  const addresses = shown.map((each) => [each.hostname, each.ports?.map(({ port }) => port)]);
  if (sameData(addresses, [[hostname, ports]])) return;
  const entry = { hostname, ports: ports.map((port) => ({ port, protocol: 'TCP' })) };
  await write.updateStatus(Ingress, ingress, { loadBalancer: { ingress: [entry] } });
  if (shown[0]?.hostname !== hostname && isAsWritten)
    await events.happened(Ingress, ingress, { reason: REASONS.accepted, message: `Served at ${hostname}` });
}
