import { from, lastValueFrom, mergeAll, mergeMap, toArray } from 'rxjs';
import * as z from 'zod';
import {
  apiVersionOf,
  InputError,
  isDeleting,
  keyOf,
  parse,
  Service,
  type LiveReader,
  type ServedKind,
} from '../../../streams/index.ts';
import { FLEET_GROUP, type Placement } from '../model/kinds.ts';
import { resourceSelectorSchema, type ResourceSelector } from '../model/schemas.ts';
import {
  compareApplyOrder,
  groupKind,
  groupKindOf,
  identityOf,
  isEnvelope,
  withoutAssignedFields,
  type Manifest,
} from './manifest.ts';

const SKIPPED_GROUPS = /^(cluster\.kubernetes-fleet\.io|events\.k8s\.io|(.+\.)?metrics\.k8s\.io)$/;
const SKIPPED_KINDS = ['Pod', 'Node', 'Event', 'Lease.coordination.k8s.io'];
const RESERVED_NAMESPACE = /^(default$|kube-|fleet-)/;
const PARALLEL_LISTS = 8;

const selectorsSchema = z.object({ resourceSelectors: z.array(resourceSelectorSchema) });

/** What a placement selects at this moment, read live. A bad selector is an `InputError`. */
export async function selectResources(live: LiveReader, placement: Placement): Promise<Manifest[]> {
  const selectors = parse(selectorsSchema, placement.spec).resourceSelectors;
  const namespace =
    placement.metadata.namespace ??
    selectors.find((each) => isNamespace(each) && each.selectionScope === 'NamespaceWithResourceSelectors')
      ?.name;

  const found: Manifest[][] = [];
  for (const selector of selectors) {
    const kind = await kindOf(live, selector);
    if (kind.namespaced ? !namespace : placement.metadata.namespace) {
      const scope = kind.namespaced ? 'namespaced: select its Namespace' : 'cluster-scoped';
      throw new InputError(`this placement cannot select ${groupKind(kind)}, which is ${scope}`);
    }
    const objects = await list(live, kind, namespace, selector);
    found.push(objects);
    if (
      isNamespace(selector) &&
      (selector.selectionScope ?? 'NamespaceWithResources') === 'NamespaceWithResources'
    )
      found.push(await contentsOf(live, objects));
  }

  const manifests = found.flat().map(withoutAssignedFields).sort(compareApplyOrder);
  const seen = new Set<string>();
  for (const identity of manifests.map(identityOf)) {
    if (seen.has(identity)) throw new InputError(`the placement selects ${identity} twice`);
    seen.add(identity);
  }
  return manifests;
}

function isNamespace(selector: ResourceSelector): boolean {
  return groupKind(selector) === 'Namespace';
}

async function kindOf(live: LiveReader, selector: ResourceSelector): Promise<ServedKind> {
  const { group, version, kind, name, labelSelector } = selector;
  if (name && labelSelector)
    throw new InputError(`the selector for ${kind} ${name} has both a name and a labelSelector`);
  const served = await live.kind({ group, kind, versions: [version] });
  if (!served) throw new InputError(`the hub does not serve ${kind} in ${apiVersionOf(selector)}`);
  if (!isPlaceable(served)) throw new InputError(`${groupKind(served)} cannot be placed`);
  return served;
}

function isPlaceable(kind: ServedKind): boolean {
  if (kind.group === FLEET_GROUP) return isEnvelope(groupKind(kind));
  return (
    ['list', 'create'].every((verb) => kind.verbs.includes(verb)) &&
    !SKIPPED_GROUPS.test(kind.group) &&
    !SKIPPED_KINDS.includes(groupKind(kind))
  );
}

async function contentsOf(live: LiveReader, namespaces: readonly Manifest[]): Promise<Manifest[]> {
  const names = namespaces.map(keyOf);
  const reserved = names.find((name) => RESERVED_NAMESPACE.test(name));
  if (reserved) throw new InputError(`the contents of the namespace ${reserved} cannot be placed`);
  const served = await live.kinds((group) => !SKIPPED_GROUPS.test(group));
  const kinds = served.filter((kind) => kind.namespaced && isPlaceable(kind));
  return lastValueFrom(
    from(names).pipe(
      mergeMap((namespace) => kinds.map((kind) => ({ kind, namespace }))),
      mergeMap(({ kind, namespace }) => list(live, kind, namespace), PARALLEL_LISTS),
      mergeAll(),
      toArray(),
    ),
  );
}

async function list(
  live: LiveReader,
  kind: ServedKind,
  namespace: string | undefined,
  { name, labelSelector }: Pick<ResourceSelector, 'name' | 'labelSelector'> = {},
): Promise<Manifest[]> {
  const query = { namespace, name: name || undefined, selector: labelSelector };
  const objects = await live.list(kind, query);
  const services = groupKind(kind) === 'Endpoints' ? await live.list(Service, { namespace }) : [];
  const derivedFromService = new Set(services.map(keyOf));
  return objects
    .map((object) => ({ ...object, apiVersion: apiVersionOf(kind), kind: kind.kind }))
    .filter(
      (object) => !isDeleting(object) && !isGenerated(object) && !derivedFromService.has(keyOf(object)),
    );
}

/** Whether every cluster's own controllers create such an object. */
function isGenerated(object: Manifest): boolean {
  const { name, labels, ownerReferences = [] } = object.metadata;
  switch (groupKindOf(object)) {
    case 'ConfigMap':
      return name === 'kube-root-ca.crt';
    case 'ServiceAccount':
      return name === 'default';
    case 'Secret':
      return object.type === 'kubernetes.io/service-account-token';
    case 'ReplicaSet.apps':
    case 'ControllerRevision.apps':
      return ownerReferences.length > 0;
    case 'EndpointSlice.discovery.k8s.io':
      return labels?.['endpointslice.kubernetes.io/managed-by'] !== undefined;
    default:
      return false;
  }
}
