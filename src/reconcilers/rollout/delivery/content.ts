import { applyPatch, type Operation } from 'rfc6902';
import * as z from 'zod';
import { asError, InputError, keyOf, parse, sameData } from '../../../streams/index.ts';
import { clusterMatcher, type MemberInfo } from '../model/members.ts';
import { overrideRulesSchema, type Override, type OverrideRule } from '../model/override-kinds.ts';
import {
  compareApplyOrder,
  groupKindOf,
  identityOf,
  isEnvelope,
  sortedCopy,
  type Manifest,
} from '../snapshots/manifest.ts';
import { selects } from '../snapshots/overrides.ts';

// From a snapshot to the manifests for one member.

const envelopeSchema = z.object({
  data: z
    .record(
      z.string(),
      z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) }),
    )
    .optional(),
});
const PATCHABLE_PATH =
  /^\/(metadata\/(labels|annotations)(\/|$)|(?!(metadata|status|kind|apiVersion)(\/|$)).)/;
const VARIABLE = /\$\{MEMBER-CLUSTER-(?:NAME|LABEL-KEY-([^}]*))\}/g;

/** The manifests with each envelope replaced by what it holds, in the order in which to apply them. */
export function withoutEnvelopes(manifests: readonly Manifest[]): Manifest[] {
  const all = manifests.flatMap((each) => (isEnvelope(groupKindOf(each)) ? contentsOf(each) : each));
  for (const [identity, { length }] of Map.groupBy(all, identityOf))
    if (length > 1) throw new InputError(`the snapshot holds ${identity} twice`);
  return all.sort(compareApplyOrder);
}

/** An envelope, as KubeFleet's status names it. */
export interface EnvelopeName {
  readonly type: string;
  readonly name: string;
  readonly namespace?: string;
}

/** The envelope that holds each enveloped object, by the object's identity. */
export function envelopesIn(manifests: readonly Manifest[]): Map<string, EnvelopeName> {
  return new Map(
    manifests
      .filter((each) => isEnvelope(groupKindOf(each)))
      .flatMap((envelope) => {
        const { name, namespace } = envelope.metadata;
        return contentsOf(envelope).map(
          (each) => [identityOf(each), { type: envelope.kind, name, namespace }] as const,
        );
      }),
  );
}

function contentsOf(envelope: Manifest): Manifest[] {
  const { namespace } = envelope.metadata;
  return naming(`the envelope ${keyOf(envelope)}`, () => {
    parse(envelopeSchema, envelope);
    return Object.values<Manifest>({ ...(envelope.data as object) }).map(({ status: _, ...manifest }) => {
      const { name, labels, annotations, finalizers } = manifest.metadata;
      if ((manifest.metadata.namespace || undefined) !== namespace)
        throw new InputError(
          `${identityOf(manifest)} must have ${namespace ? `the namespace ${namespace}` : 'no namespace'}`,
        );
      return { ...manifest, metadata: { name, namespace, labels, annotations, finalizers } };
    });
  });
}

/** Applies each override's rules for this member, in order. A `Delete` rule leaves the object out. */
export function withOverrides(
  manifests: readonly Manifest[],
  overrides: readonly Override[],
  member: Pick<MemberInfo, 'name' | 'labels'>,
): readonly Manifest[] {
  return overrides.reduce(
    (current, override) =>
      naming(`the override ${keyOf(override)}`, () => {
        const rules = parse(overrideRulesSchema, override.spec.policy?.overrideRules).filter(
          ({ clusterSelector }) => clusterSelector && clusterMatcher(clusterSelector)(member.labels),
        );
        return current.flatMap((manifest) => {
          if (!selects(override, manifest)) return manifest;
          if (rules.some(({ overrideType }) => overrideType === 'Delete')) return [];
          return naming(identityOf(manifest), () => patched(manifest, rules, member));
        });
      }),
    manifests,
  );
}

function patched(
  original: Manifest,
  rules: readonly OverrideRule[],
  member: Pick<MemberInfo, 'name' | 'labels'>,
): Manifest {
  const manifest = sortedCopy(original) as Manifest;
  // A patch may add a first label, and a snapshot holds no empty maps.
  manifest.metadata = {
    ...manifest.metadata,
    labels: manifest.metadata.labels ?? {},
    annotations: manifest.metadata.annotations ?? {},
  };
  for (const { op, path, value } of rules.flatMap(({ jsonPatchOverrides = [] }) => jsonPatchOverrides)) {
    if (!PATCHABLE_PATH.test(path)) throw new InputError(`${path} cannot be overridden`);
    const operation = { op, path, value: withVariables(value, member) } as Operation;
    // The library's own message may quote values.
    if (applyPatch(manifest, [operation])[0])
      throw new InputError(`cannot ${op} ${path}, as there is no such place`);
  }
  for (const field of ['labels', 'annotations'] as const)
    if (sameData(manifest.metadata[field], {})) delete manifest.metadata[field];
  return manifest;
}

function withVariables(value: unknown, { name, labels }: Pick<MemberInfo, 'name' | 'labels'>): unknown {
  const json = JSON.stringify(value ?? null).replace(VARIABLE, (_, key: string | undefined) => {
    if (key !== undefined && !Object.hasOwn(labels, key)) throw new InputError(`${name} has no label ${key}`);
    return JSON.stringify(key === undefined ? name : labels[key]).slice(1, -1);
  });
  return json === JSON.stringify(value) ? value : JSON.parse(json);
}

function naming<T>(subject: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new InputError(`${subject}: ${asError(error).message}`);
  }
}
