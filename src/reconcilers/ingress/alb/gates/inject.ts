// Any replica answers the webhook, so it goes by Kubernetes objects alone.
import {
  Ingress,
  isDeleting,
  labelMatcher,
  Service,
  unlessNotFound,
  type LiveReader,
  type Pod,
} from '../../../../streams/index.ts';
import { unlessInvalid } from '../manifests/annotations.ts';
import { readAssignment } from '../manifests/ingress.ts';
import { liveLookups } from '../manifests/live-lookups.ts';
import { serviceView } from '../manifests/lookups.ts';
import { publishedHostname } from '../manifests/record.ts';
import { targetTypeOf } from '../manifests/target-group.ts';
import { asksForBalancer, hasOwnFinalizer, serviceTargetType } from '../services/annotations.ts';
import type { Settings } from '../settings.ts';
import { isAllowed } from '../target-group-bindings/claims.ts';
import { BOUND_TO, hasPodTargets, TargetGroupBinding } from '../target-group-bindings/kind.ts';
import { servicesBehind } from './backends.ts';
import { GATE } from './conditions.ts';

/** The API server refuses a pod whose gate has a longer name. */
const MAX_NAME = 63;

/** The pod, with a gate for each Service and binding that will make it a target. */
export async function withGates(pod: Pod, settings: Settings, live: LiveReader): Promise<Pod | undefined> {
  const { namespace, labels } = pod.metadata;
  const selectsPod = ({ spec }: Service): boolean =>
    Object.keys(spec?.selector ?? {}).length > 0 && labelMatcher({ matchLabels: spec?.selector })(labels);
  const services = (await live.list(Service, { namespace })).filter(selectsPod);
  if (!pod.spec || services.length === 0) return undefined;

  const byName = new Map(services.map((each) => [each.metadata.name, each]));
  const found = await Promise.all([
    ofIngresses(namespace, byName, settings, live),
    ofBindings(namespace, byName, settings, live),
  ]);
  const names = [
    ...services.filter((each) => isBehindOwnBalancer(each, settings)).map(({ metadata }) => metadata.name),
    ...found.flat(),
  ];
  const present = pod.spec.readinessGates ?? [];
  const added = new Set(names.map((name) => GATE + name)).difference(
    new Set(present.map(({ conditionType }) => conditionType)),
  );
  if (added.size === 0) return undefined;
  const readinessGates = [...present, ...[...added].sort().map((conditionType) => ({ conditionType }))];
  return { ...pod, spec: { ...pod.spec, readinessGates } };
}

function isBehindOwnBalancer(service: Service, settings: Settings): boolean {
  return (
    settings.services &&
    asksForBalancer(service) &&
    hasOwnFinalizer(service) &&
    (service.spec?.type !== 'LoadBalancer' || !!publishedHostname(service)) &&
    unlessInvalid(() => serviceTargetType(service, settings)) === 'ip'
  );
}

async function ofIngresses(
  namespace: string | undefined,
  services: ReadonlyMap<string, Service>,
  settings: Settings,
  live: LiveReader,
): Promise<string[]> {
  const kube = liveLookups(live);
  const names = [];
  for (const ingress of await live.list(Ingress, { namespace })) {
    const backends = servicesBehind(ingress).flatMap((name) => services.get(name) ?? []);
    if (backends.length === 0 || isDeleting(ingress) || !publishedHostname(ingress)) continue;
    const assignment = await readAssignment(ingress, kube, settings.ingressClass);
    const context = { ingress, settings, params: assignment.type === 'assigned' ? assignment.params : {} };
    for (const service of backends)
      if (unlessInvalid(() => targetTypeOf(context, serviceView(service))) === 'ip')
        names.push(service.metadata.name);
  }
  return names;
}

async function ofBindings(
  namespace: string | undefined,
  services: ReadonlyMap<string, Service>,
  { targetGroupBindings: rules }: Settings,
  live: LiveReader,
): Promise<string[]> {
  const bindings =
    rules.length > 0 ? await live.list(TargetGroupBinding, { namespace }).catch(unlessNotFound) : [];
  return (bindings ?? []).flatMap((binding) => {
    const { metadata, spec } = binding;
    const isServed = isAllowed(rules, binding) && !!metadata.annotations?.[BOUND_TO] && !isDeleting(binding);
    if (!isServed || !spec || !services.has(spec.serviceRef.name) || !hasPodTargets(binding)) return [];
    return metadata.name.length > MAX_NAME ? spec.serviceRef.name : metadata.name;
  });
}
