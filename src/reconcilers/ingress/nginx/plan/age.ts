import type { Ingress } from '../../../../streams/index.ts';

/** The NGINX Ingress Controller's order, so that a takeover moves no host: by age, and on a tie the greater uid. */
export function oldestFirst({ metadata: a }: Ingress, { metadata: b }: Ingress): number {
  if (a.creationTimestamp === b.creationTimestamp) return (a.uid ?? '') > (b.uid ?? '') ? -1 : 1;
  return (a.creationTimestamp ?? '') < (b.creationTimestamp ?? '') ? -1 : 1;
}
