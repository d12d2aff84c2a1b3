import { defineIndex, keyFor, keyOf, type Ingress, type Reader } from '../../../../streams/index.ts';
import { pathsOf } from '../../groups/index.ts';
import { annotatedAction } from '../manifests/actions.ts';
import { annotationsOf, unlessInvalid } from '../manifests/annotations.ts';
import { groupsInFinalizers, serviceStackId } from '../names.ts';
import { hasOwnFinalizer } from '../services/annotations.ts';
import type { Shared } from '../stack-run.ts';

/** The names of the Services to which an Ingress sends traffic, if it has joined a group. */
export function servicesBehind(ingress: Ingress): string[] {
  if (groupsInFinalizers(keyOf(ingress), ingress.metadata.finalizers).length === 0) return [];
  const backends = [...pathsOf(ingress).map(({ backend }) => backend), ingress.spec?.defaultBackend];
  const names = backends.flatMap((backend) => {
    const { name, port } = backend?.service ?? {};
    if (!name || port?.name !== 'use-annotation') return name ?? [];
    const action = unlessInvalid(() => annotatedAction(annotationsOf(ingress), name));
    return action && 'destinations' in action
      ? action.destinations.flatMap(({ service }) => service ?? [])
      : [];
  });
  return [...new Set(names)];
}

const byBackend = defineIndex<Ingress>('ALB backend', (ingress) =>
  servicesBehind(ingress).map((name) => keyFor({ namespace: ingress.metadata.namespace, name })),
);

/** Whether each stack that names a Service is bound, as in `boundStacks`. After a start that takes a while to know. */
export async function boundStatesOf(
  serviceKey: string,
  { account, boundStacks, watches }: Shared,
  read: Reader,
): Promise<(boolean | undefined)[]> {
  const groups = await read.list(watches.ingresses, byBackend, serviceKey, (each) =>
    groupsInFinalizers(keyOf(each), each.metadata.finalizers),
  );
  const hasOwn = await read.get(watches.services, serviceKey, hasOwnFinalizer);
  const ids = [
    ...groups.flat(),
    ...(hasOwn && account.settings.services ? [serviceStackId(serviceKey)] : []),
  ];
  return Promise.all(ids.map((id) => read.get(boundStacks, id)));
}
