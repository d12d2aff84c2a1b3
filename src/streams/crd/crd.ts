import type { CustomResourceDefinition } from '../objects/builtin-kinds.ts';
import { resourceOf } from '../objects/kind.ts';
import type { CustomKind } from './custom-kind.ts';
import { translate } from './translate.ts';
import { refusingUnknownFields } from './unknown-fields.ts';

type Spec = CustomResourceDefinition['spec'];
export type ClientConfig = NonNullable<
  NonNullable<NonNullable<Spec['conversion']>['webhook']>['clientConfig']
>;

/**
 * The CustomResourceDefinition that a custom kind stands for. One from `withVersion` needs the address of its
 * conversion webhook, which `crdsOf` fills in.
 */
export function crdOf(kind: CustomKind, clientConfig?: ClientConfig): CustomResourceDefinition {
  const { scope, shortNames, categories } = kind.definition;
  const { versions = [] } = kind;
  if (versions.length > 0 && !clientConfig)
    throw new Error(`${kind.kind} has several versions, so its CRD needs a webhook: use crdsOf(program)`);
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceOf(kind) },
    spec: {
      group: kind.group,
      scope,
      names: {
        kind: kind.kind,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames,
        categories,
      },
      versions: [kind, ...versions.map((each) => each.kind)].flatMap((each) =>
        versionsOf(each, kind.version),
      ),
      conversion:
        versions.length > 0
          ? { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } }
          : undefined,
    },
  };
}

function versionsOf({ kind, version, definition }: CustomKind, storageVersion: string): Spec['versions'] {
  const { schema, columns, scale, alsoServed = [], storeDefaults = true } = definition;
  const { openApi } = translate(kind, schema, storeDefaults);
  const { initialStatus, refuseUnknownFields } = definition;
  const checked = refuseUnknownFields ? refusingUnknownFields(openApi) : openApi;
  const { properties } = checked;
  const openAPIV3Schema = initialStatus
    ? { ...checked, properties: { ...properties, status: { ...properties?.status, default: initialStatus } } }
    : checked;
  const status = 'status' in schema.shape ? {} : undefined;
  return [version, ...alsoServed].map((name) => ({
    name,
    served: true,
    storage: name === storageVersion,
    schema: { openAPIV3Schema },
    subresources: (status ?? scale) && { status, scale },
    additionalPrinterColumns: columns,
  }));
}
