// The writes to an Ingress's metadata as it joins a group, is accepted, and leaves.
import { hasFinalizer, Ingress, keyOf, sameData, type Writer } from '../../../streams/index.ts';
import { fieldsOf, recordOf, RELEASE, withEditsMarked, withRecord } from './manifests/record.ts';
import type { ActualState } from './model.ts';
import { finalizerOf, groupsInFinalizers } from './names.ts';

/** Adds the finalizer and the record, in one write. */
export async function join(
  write: Writer,
  ingress: Ingress,
  group: string,
  { balancers }: ActualState,
): Promise<Ingress> {
  const finalizer = finalizerOf(group);
  if (hasFinalizer(ingress, finalizer) && (recordOf(ingress) || isReleased(ingress))) return ingress;
  const fields = fieldsOf(ingress);
  // A scheme that the load balancer lacks is left out, so that it counts as an edit until it is in effect.
  const isInEffect = balancers.length === 0 || balancers.some(({ scheme }) => scheme === fields.scheme);
  const recorded = withRecord(ingress, isInEffect ? fields : { ...fields, scheme: undefined });
  const finalizers = [...new Set(ingress.metadata.finalizers).add(finalizer)];
  const { metadata } = await write.update(Ingress, ingress, withFinalizers(recorded, finalizers));
  return { ...ingress, metadata };
}

export async function recordAccepted(write: Writer, ingress: Ingress): Promise<void> {
  const fields = fieldsOf(ingress);
  if (isReleased(ingress) || !sameData(recordOf(ingress), fields))
    await write.update(Ingress, ingress, withRecord(ingress, fields));
}

/** Removes the finalizer, and with the last of them the record. */
export async function leave(write: Writer, ingress: Ingress, group: string): Promise<void> {
  if (!hasFinalizer(ingress, finalizerOf(group))) return;
  const others = ingress.metadata.finalizers?.filter((each) => each !== finalizerOf(group)) ?? [];
  const isLast = groupsInFinalizers(keyOf(ingress), others).length === 0;
  await write.update(
    Ingress,
    ingress,
    withFinalizers(isLast ? withRecord(ingress, undefined) : withEditsMarked(ingress), others),
  );
}

function isReleased({ metadata }: Ingress): boolean {
  return metadata.annotations?.[RELEASE] !== undefined;
}

function withFinalizers(ingress: Ingress, finalizers: string[]): Ingress {
  return { ...ingress, metadata: { ...ingress.metadata, finalizers } };
}
