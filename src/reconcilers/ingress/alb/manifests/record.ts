// An edit of an Ingress may move it or replace its load balancer, and an edit of a class or a setting may not.
// To tell them apart, each Ingress carries a record of what it said when it was last accepted.
import * as z from 'zod';
import { parseStored, withMetadata, type Ingress, type Service } from '../../../../streams/index.ts';
import { annotationsOf } from './annotations.ts';

export const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';
const RECORD = 'kube-weir.dev/alb-accepted';
/** Set by a user, it counts as an edit of every field. Weir removes it once it has acted. */
export const RELEASE = 'kube-weir.dev/alb-release';
export const HOW_TO_RELEASE = `annotate the Ingress with ${RELEASE}=true`;

const recordSchema = z
  .object({ class: z.string(), className: z.string(), group: z.string(), scheme: z.string() })
  .partial();
type Fields = z.output<typeof recordSchema>;

export function fieldsOf(ingress: Ingress): Fields {
  const { values } = annotationsOf(ingress);
  return {
    class: ingress.metadata.annotations?.[CLASS_ANNOTATION]?.trim() || undefined,
    className: ingress.spec?.ingressClassName ?? undefined,
    group: values.get('group.name'),
    scheme: values.get('scheme')?.toLowerCase(),
  };
}

export function recordOf({ metadata }: Ingress): Fields | undefined {
  return parseStored(recordSchema, metadata.annotations?.[RECORD]);
}

/** Whether its class, or this field, differs from the record. Without a record, nothing is known to. */
export function isEdited(ingress: Ingress, field?: 'group' | 'scheme'): boolean {
  if (ingress.metadata.annotations?.[RELEASE]?.trim().toLowerCase() === 'true') return true;
  const [before, now] = [recordOf(ingress), fieldsOf(ingress)];
  const names = ['class', 'className', field ?? 'class'] as const;
  return !!before && names.some((name) => before[name] !== now[name]);
}

/**
 * A copy in whose record each edited field that decides the group has a value that no Ingress has. The old value may
 * name a group that the Ingress is leaving, and an edit back to it would then look like a change of its class.
 */
export function withEditsMarked(ingress: Ingress): Ingress {
  const [before, now] = [recordOf(ingress), fieldsOf(ingress)];
  const edited = (['class', 'className', 'group'] as const).filter((name) => before?.[name] !== now[name]);
  if (!before || edited.length === 0) return ingress;
  const marked = { ...before, ...Object.fromEntries(edited.map((name) => [name, '(edited)'])) };
  return withMetadata(ingress, { annotations: { [RECORD]: JSON.stringify(marked) } });
}

/** A copy with this record, or with none, and without a release. */
export function withRecord(ingress: Ingress, fields: Fields | undefined): Ingress {
  return withMetadata(ingress, {
    annotations: { [RECORD]: fields && JSON.stringify(fields), [RELEASE]: undefined },
  });
}

export function publishedHostname({ status }: Ingress | Service): string | undefined {
  return status?.loadBalancer?.ingress?.[0]?.hostname;
}
