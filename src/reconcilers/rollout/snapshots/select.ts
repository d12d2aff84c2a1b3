import { from, lastValueFrom, mergeAll, mergeMap, toArray } from 'rxjs';
import * as z from 'zod';
import {
  apiVersionOf,
  InputError,
  isDeleting,
  keyOf,
  labelMatcher,
  parse,
  Service,
  type Cluster,
  type Context,
  type LiveReader,
  type ServedKind,
} from '../../../streams/index.ts';
import type { Placement } from '../model/kinds.ts';
import { listRaw } from '../model/raw.ts';
import { resourceSelectorSchema, type ResourceSelector } from '../model/schemas.ts';
import { listNames } from '../model/text.ts';
import { isGenerated, withoutAssignedFields } from './authored.ts';
import { compareApplyOrder, groupKind, groupKindOf, identityOf, type Manifest } from './manifest.ts';
import { isContent, isNeverPlaced, namespacedKinds } from './served.ts';
import { settingAgainst, type SnapshotSettings } from './settings.ts';

const RESERVED_NAMESPACE = /^(default$|kube-|fleet-)/;
const PARALLEL_LISTS = 8;

const selectorsSchema = z.object({ resourceSelectors: z.array(resourceSelectorSchema) });

export interface SelectionSource extends Pick<Context, 'live' | 'signal'> {
  readonly cluster: Cluster;
  readonly settings: SnapshotSettings;
  /** Called before each list of a kind that may be placed, so that the caller can follow later changes. */
  readonly beforeList?: (kind: ServedKind, namespace: string | undefined) => Promise<unknown>;
}

export interface Selection {
  readonly manifests: readonly Manifest[];
  /** Sentences that name what the selectors match and the snapshot does not hold. Empty if there is nothing. */
  readonly leftOut: string;
}

interface Found {
  readonly object: Manifest;
  readonly leftOutAs?: string;
}

/** What a placement selects at this moment, read live. A bad selector is an `InputError`. */
export async function selectResources(source: SelectionSource, placement: Placement): Promise<Selection> {
  const selectors = parse(selectorsSchema, placement.spec).resourceSelectors;
  const namespace =
    placement.metadata.namespace ??
    selectors.find((each) => isNamespace(each) && each.selectionScope === 'NamespaceWithResourceSelectors')
      ?.name;
  if (namespace) checkNotSkipped(source.settings, [namespace]);

  const found: Found[][] = [];
  for (const selector of selectors) {
    const kind = await kindOf(source.live, selector);
    if (kind.namespaced ? !namespace : placement.metadata.namespace) {
      const scope = kind.namespaced ? 'namespaced: select its Namespace' : 'cluster-scoped';
      throw new InputError(`this placement cannot select ${groupKind(kind)}, which is ${scope}`);
    }
    const objects = await list(source, kind, kind.namespaced ? namespace : undefined, selector);
    found.push(objects);
    if (selector.name && objects.length === 0) {
      const metadata = { name: selector.name, namespace: kind.namespaced ? namespace : undefined };
      const object = { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata };
      found.push([{ object, leftOutAs: 'not on the hub' }]);
    }
    if (!isNamespace(selector)) continue;
    const names = objects.filter(({ object }) => !isDeleting(object)).map(({ object }) => keyOf(object));
    checkNotSkipped(source.settings, names);
    if ((selector.selectionScope ?? 'NamespaceWithResources') === 'NamespaceWithResources')
      found.push(await contentsOf(source, names));
  }
  return selectionFrom(found.flat());
}

function selectionFrom(found: readonly Found[]): Selection {
  const selected = new Set(found.flatMap(({ object, leftOutAs }) => (leftOutAs ? [] : object.metadata.uid)));
  const byReason = Map.groupBy(
    found.toSorted((a, b) => compareApplyOrder(a.object, b.object)),
    ({ object, leftOutAs }) => leftOutAs ?? (isGenerated(object, selected) ? 'made by controllers' : ''),
  );
  const manifests = (byReason.get('') ?? []).map(({ object }) => withoutAssignedFields(object));
  const seen = new Set<string>();
  for (const identity of manifests.map(identityOf)) {
    if (seen.has(identity)) throw new InputError(`the placement selects ${identity} twice`);
    seen.add(identity);
  }
  byReason.delete('');
  const sentences = [...byReason].map(
    ([reason, objects]) => `Left out as ${reason}: ${summaryOf(objects.map(({ object }) => object))}.`,
  );
  return { manifests, leftOut: sentences.join(' ') };
}

/** Every kind is named, so that many objects of one cannot hide another. */
function summaryOf(objects: readonly Manifest[]): string {
  return [...Map.groupBy(objects, groupKindOf)]
    .map(([kind, ofKind]) => `${kind} ${listNames(ofKind.map(keyOf), 5)}`)
    .join('; ');
}

function isNamespace(selector: ResourceSelector): boolean {
  return groupKind(selector) === 'Namespace';
}

function checkNotSkipped({ skippedPropagatingNamespaces }: SnapshotSettings, names: readonly string[]): void {
  const skipped = names.find((name) => skippedPropagatingNamespaces.includes(name));
  if (skipped) throw new InputError(`the namespace ${skipped} is in skippedPropagatingNamespaces`);
}

async function kindOf(live: LiveReader, selector: ResourceSelector): Promise<ServedKind> {
  const { group, version, kind, name, labelSelector } = selector;
  if (name && labelSelector)
    throw new InputError(`the selector for ${kind} ${name} has both a name and a labelSelector`);
  const served = await live.kind({ group, kind, versions: [version] }).catch((error: Error) => {
    throw new Error(`cannot look up ${kind} in ${apiVersionOf(selector)}: ${error.message}`, {
      cause: error,
    });
  });
  if (!served) throw new InputError(`the hub does not serve ${kind} in ${apiVersionOf(selector)}`);
  if (!isContent(served) || isNeverPlaced(served))
    throw new InputError(`${groupKind(served)} cannot be placed`);
  return served;
}

async function contentsOf(source: SelectionSource, names: readonly string[]): Promise<Found[]> {
  const reserved = names.find((name) => RESERVED_NAMESPACE.test(name));
  if (reserved) throw new InputError(`the contents of the namespace ${reserved} cannot be placed`);
  const kinds = await namespacedKinds(source.live, source.settings);
  return lastValueFrom(
    from(names).pipe(
      mergeMap((namespace) => kinds.map((kind) => ({ kind, namespace }))),
      mergeMap(({ kind, namespace }) => list(source, kind, namespace), PARALLEL_LISTS),
      mergeAll(),
      toArray(),
    ),
  );
}

async function list(
  { cluster, live, signal, settings, beforeList }: SelectionSource,
  kind: ServedKind,
  namespace: string | undefined,
  { name, labelSelector }: Pick<ResourceSelector, 'name' | 'labelSelector'> = {},
): Promise<Found[]> {
  const setting = settingAgainst(settings, kind);
  const skippedAs = isNeverPlaced(kind) ? 'never placed' : setting && `excluded by ${setting}`;
  if (!skippedAs) await beforeList?.(kind, namespace);
  const request = { kind, namespace, name, metadataOnly: skippedAs !== undefined };
  const objects = await listRaw(cluster, signal, request).catch((error: Error) => {
    throw new Error(`cannot list ${groupKind(kind)}: ${error.message}`, { cause: error });
  });
  const services = groupKind(kind) === 'Endpoints' ? await live.list(Service, { namespace }) : [];
  // A Service without a selector has the Endpoints that its user wrote.
  const derived = new Set(services.filter(({ spec }) => spec?.selector).map(keyOf));
  const matches = labelMatcher(labelSelector);
  return objects
    .filter(({ metadata }) => matches(metadata.labels))
    .map((object) => ({
      object: { ...object, apiVersion: apiVersionOf(kind), kind: kind.kind },
      leftOutAs:
        skippedAs ??
        (isDeleting(object)
          ? 'being deleted'
          : derived.has(keyOf(object))
            ? 'made by controllers'
            : undefined),
    }));
}
