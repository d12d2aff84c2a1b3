import { Ingress, keyOf, sameData, type Context, type View } from '../../../streams/index.ts';
import { tellVerdict } from '../groups/index.ts';
import type { Converged } from './converge.ts';

export const REASONS = { refused: 'FailedBuildModel', accepted: 'SuccessfullyReconciled' };

/** Tells each member its address and its verdict. One that was never accepted gets no address. */
export async function publish(
  { tenants, model, balancer, going }: Converged,
  latest: View<Ingress>,
  context: Context,
): Promise<void> {
  const { events } = context;
  // Clients stay with the old address until the new one answers.
  const hostname = going.length === 0 || balancer?.isActive ? balancer?.hostname : undefined;
  const ports = model?.listeners.map(({ port }) => port).sort((a, b) => a - b) ?? [];
  for (const { ingress, fault, isIncumbent, ignored } of tenants) {
    const now = latest.get(keyOf(ingress));
    // Edits made meanwhile need not cost a conflict, unless they took it to another group.
    const current = now && sameData(now.metadata.finalizers, ingress.metadata.finalizers) ? now : ingress;
    if (hostname && (!fault || isIncumbent)) await publishAddress(current, hostname, ports, context);
    await tellVerdict(events, { ingress, refusal: fault?.message }, REASONS);
    const message = `Not implemented, so without effect: ${ignored.join(', ')}`;
    if (ignored.length > 0)
      await events.failing(Ingress, ingress, { topic: 'alb/ignored', reason: 'IgnoredSettings', message });
  }
}

async function publishAddress(
  ingress: Ingress,
  hostname: string,
  ports: number[],
  { write, events }: Context,
): Promise<void> {
  const shown = ingress.status?.loadBalancer?.ingress ?? [];
  const addresses = shown.map((each) => [each.hostname, each.ports?.map(({ port }) => port)]);
  if (sameData(addresses, [[hostname, ports]])) return;
  const entry = { hostname, ports: ports.map((port) => ({ port, protocol: 'TCP' })) };
  await write.updateStatus(Ingress, ingress, { loadBalancer: { ingress: [entry] } });
  if (shown[0]?.hostname !== hostname)
    await events.happened(Ingress, ingress, { reason: REASONS.accepted, message: `Served at ${hostname}` });
}
