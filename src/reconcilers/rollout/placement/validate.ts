import { asError, InputError, parse, sameData } from '../../../streams/index.ts';
import type { Placement } from '../model/kinds.ts';
import {
  applyStrategySchema,
  placementSchema,
  resourceSelectorSchema,
  rollingUpdateSchema,
  spreadSchema,
  type ApplyStrategy,
  type PlacementPolicy,
} from '../model/schemas.ts';
import { listNames } from '../model/text.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const FIELDS_OF_TYPE = {
  PickAll: ['affinity', 'tolerations'],
  PickFixed: ['clusterNames'],
  PickN: ['numberOfClusters', 'affinity', 'tolerations', 'topologySpreadConstraints'],
};
const specSchema = placementSchema.shape.spec;
// The fields that are not in the schemas are accepted, and have no effect.
const SPEC_FIELDS = [...Object.keys(specSchema.shape), 'statusReportingScope'];
const STRATEGY_FIELDS = ['type', 'applyStrategy', 'deleteStrategy', 'rollingUpdate', 'reportBackStrategy'];

/** Why Weir will not schedule this placement. Ignoring a field would place other things, or elsewhere. */
export function validatePlacement(placement: Placement): InputError | undefined {
  const { metadata, spec } = placement;
  try {
    parse(specSchema, spec);
  } catch (error) {
    return new InputError(asError(error).message);
  }
  const { strategy = {}, policy, resourceSelectors } = spec;
  if (metadata.name.length > 63) return new InputError('the name may have at most 63 characters');
  if (policy?.placementType === 'PickN' && policy.numberOfClusters === undefined)
    return new InputError('PickN needs policy.numberOfClusters');
  const { maxUnavailable, maxSurge } = strategy.rollingUpdate ?? {};
  if ([maxUnavailable, maxSurge].every((limit) => Number.parseInt(`${limit}`) === 0))
    return new InputError('maxUnavailable and maxSurge cannot both be 0');

  const unsupported = [
    ...unknownFields('spec', spec, ...SPEC_FIELDS),
    ...unknownFields('strategy', strategy, ...STRATEGY_FIELDS),
    ...unknownFields('rollingUpdate', strategy.rollingUpdate, ...Object.keys(rollingUpdateSchema.shape)),
    ...unsupportedInApply(strategy.applyStrategy),
    ...unsupportedInPolicy(policy),
    ...resourceSelectors.flatMap((selector) =>
      unknownFields('resourceSelectors', selector, ...Object.keys(resourceSelectorSchema.shape)),
    ),
  ];
  return unsupported.length > 0 ? notSupported(unsupported) : undefined;
}

export function notSupported(names: readonly string[]): InputError {
  return new InputError(`Weir does not support ${listNames([...new Set(names)])}`);
}

export function unsupportedInApply(strategy: ApplyStrategy | undefined): string[] {
  return unknownFields('applyStrategy', strategy, ...Object.keys(applyStrategySchema.shape));
}

function unsupportedInPolicy(policy: PlacementPolicy | undefined = {}): string[] {
  const { placementType = 'PickAll', affinity, tolerations = [], topologySpreadConstraints = [] } = policy;
  const preferred = affinity?.clusterAffinity?.[PREFERRED] ?? [];
  const terms = affinity?.clusterAffinity?.[REQUIRED]?.clusterSelectorTerms ?? [];
  return [
    ...unknownFields('policy', policy, 'placementType', ...FIELDS_OF_TYPE[placementType]).map(
      (field) => `${field} with ${placementType}`,
    ),
    ...unknownFields('affinity', affinity, 'clusterAffinity'),
    ...unknownFields('clusterAffinity', affinity?.clusterAffinity, REQUIRED, PREFERRED),
    ...preferred.flatMap(({ preference }) => unknownFields('preference', preference, 'labelSelector')),
    ...topologySpreadConstraints.flatMap((each) =>
      unknownFields('topologySpreadConstraints', each, ...Object.keys(spreadSchema.shape)),
    ),
    ...terms.flatMap((term) => unknownFields('clusterSelectorTerms', term, 'labelSelector')),
    ...tolerations.flatMap((each) =>
      unknownFields('tolerations', each, 'key', 'operator', 'value', 'effect'),
    ),
  ];
}

function unknownFields(path: string, object: object | undefined = {}, ...known: string[]): string[] {
  return Object.entries(object)
    .filter(([field, value]) => !known.includes(field) && value !== undefined && !sameData(value, []))
    .map(([field]) => `${path}.${field}`);
}
