import { firstValueFrom } from 'rxjs';
import { INT_OR_STRING } from '../src/streams/crd/open-api.ts';
import type { Api, OpenApiSchema } from '../src/streams/index.ts';
import { modelType } from './kinds-models.ts';

/** The Kubernetes types that get a schema, by the name of its export without `Schema`. */
const STRUCTS = {
  affinity: 'Affinity',
  configMapKeySelector: 'ConfigMapKeySelector',
  container: 'Container',
  containerPort: 'ContainerPort',
  deploymentStrategy: 'DeploymentStrategy',
  envFromSource: 'EnvFromSource',
  envVar: 'EnvVar',
  jobSpec: 'JobSpec',
  jobTemplate: 'JobTemplateSpec',
  lifecycle: 'Lifecycle',
  localObjectReference: 'LocalObjectReference',
  nodeSelector: 'NodeSelector',
  objectReference: 'ObjectReference',
  persistentVolumeClaimSpec: 'PersistentVolumeClaimSpec',
  persistentVolumeClaimTemplate: 'PersistentVolumeClaimTemplate',
  podSecurityContext: 'PodSecurityContext',
  podSpec: 'PodSpec',
  podTemplate: 'PodTemplateSpec',
  probe: 'Probe',
  resources: 'ResourceRequirements',
  secretKeySelector: 'SecretKeySelector',
  securityContext: 'SecurityContext',
  servicePort: 'ServicePort',
  toleration: 'Toleration',
  topologySpreadConstraint: 'TopologySpreadConstraint',
  volume: 'Volume',
  volumeMount: 'VolumeMount',
};

const DECIMAL = String.raw`(\d+(\.\d*)?|\.\d+)`;

/** Types with a text form of their own, of which the server's OpenAPI says too little for a CRD. */
const SCALARS = [
  {
    name: 'quantity',
    definition: 'Quantity',
    type: 'number | string',
    doc: 'A quantity, such as `2`, `"0.5"`, `"500m"` or `"1Gi"`.',
    schema: {
      [INT_OR_STRING]: true,
      pattern: String.raw`^[+-]?${DECIMAL}([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$`,
    },
  },
  {
    name: 'intOrString',
    definition: 'IntOrString',
    type: 'number | string',
    doc: 'An integer or a string, such as `8080`, `"http"` or `"25%"`.',
    schema: { [INT_OR_STRING]: true },
  },
  {
    name: 'time',
    definition: 'Time',
    type: 'string',
    doc: 'A time in RFC 3339, such as `"2030-01-31T12:00:00Z"`.',
    schema: { type: 'string', format: 'date-time' },
  },
];

/** What a template's metadata may say. `kubectl create --dry-run` writes a null `creationTimestamp`. */
const TEMPLATE_METADATA = [
  'annotations',
  'creationTimestamp',
  'finalizers',
  'generateName',
  'labels',
  'name',
  'namespace',
];

/** Fields that the OpenAPI calls required, although the server fills them in and manifests leave them out. */
const FILLED_IN: Readonly<Record<string, string>> = { PodFailurePolicyOnPodConditionsPattern: 'status' };

// Enums are left out: they lack the empty string, which the server accepts, and the values of later releases.
const KEPT = /^(type|format|required|x-kubernetes-(list-type|list-map-keys|map-type))$/;

interface Published {
  readonly version: string;
  readonly group: string;
  readonly schema: OpenApiSchema;
}

const lastName = (qualified: string): string => qualified.slice(qualified.lastIndexOf('.') + 1);

/** The definitions as JSON, and the module that exports a schema for each. */
export async function schemaFiles(api: Api): Promise<Map<string, string>> {
  const published = await publishedTypes(api);
  const find = (name: string): Published => {
    const type = published.get(name);
    if (!type) throw new Error(`the server's OpenAPI has no ${name}`);
    return type;
  };
  const structs = Object.entries(STRUCTS).map(([name, definition]) => {
    const { group, version } = find(definition);
    return `
export type ${definition} = Part<${modelType(group, version, definition)}>;
/** Kubernetes' \`${definition}\`, to embed in a custom kind. */
export const ${name}Schema: ZodType<${definition}, ${definition}> = /* @__PURE__ */ embedded('${definition}');
`;
  });
  const scalars = SCALARS.map(
    ({ name, definition, type, doc }) => `
/** ${doc} */
export const ${name}Schema: ZodType<${type}, ${type}> = /* @__PURE__ */ embedded('${definition}');
`,
  );
  const imports = `import type * as k8s from '@kubernetes/client-node';
import type { ZodType } from 'zod';
import { embedded } from '../embedded.ts';
import type { Part } from '../model.ts';
`;
  const lines = Array.from(
    definitionsFrom((name) => find(name).schema),
    ([name, schema]) => `"${name}":${JSON.stringify(schema)}`,
  );
  return new Map([
    ['definitions.json', `{\n${lines.sort().join(',\n')}\n}\n`],
    ['schemas.ts', [imports, ...structs, ...scalars].join('')],
  ]);
}

async function publishedTypes(api: Api): Promise<Map<string, Published>> {
  const types = new Map<string, Published>();
  for (const path of ['api/v1', 'apis/apps/v1', 'apis/batch/v1']) {
    const { components } = await firstValueFrom(
      api.read<{ components: { schemas: Record<string, OpenApiSchema> } }>(`/openapi/v3/${path}`),
    );
    for (const [qualified, schema] of Object.entries(components.schemas)) {
      const [group = '', version = '', name = ''] = qualified.split('.').slice(-3);
      types.set(name, { group, version, schema });
    }
  }
  return types;
}

/** The structural form of every type that the exported ones reach. */
function definitionsFrom(published: (name: string) => OpenApiSchema): Map<string, OpenApiSchema> {
  const reached = new Set(Object.values(STRUCTS));
  const listKeys = new Map<string, string[]>();

  function structural(schema: OpenApiSchema): OpenApiSchema {
    const result: OpenApiSchema = Object.fromEntries(
      Object.entries(schema).filter(([key]) => KEPT.test(key)),
    );
    const reference = (schema.allOf?.[0] ?? schema).$ref as string | undefined;
    if (reference) reached.add((result.$ref = lastName(reference)));
    if (schema.items) result.items = structural(schema.items);
    if (schema.additionalProperties) result.additionalProperties = structural(schema.additionalProperties);
    for (const [name, field] of Object.entries(schema.properties ?? {}))
      (result.properties ??= {})[name] = structural(field);
    const keys = schema['x-kubernetes-list-map-keys'] as string[] | undefined;
    if (keys) listKeys.set(result.items?.$ref as string, keys);
    return result;
  }

  const definitions = new Map<string, OpenApiSchema>(
    SCALARS.map(({ definition, schema }) => [definition, schema]),
  );
  for (const name of reached) {
    if (definitions.has(name)) continue;
    const { required, ...rest } = published(name);
    const schema = { ...rest, required: required?.filter((field) => field !== FILLED_IN[name]) };
    definitions.set(name, structural(name === 'ObjectMeta' ? templateMetadata(schema) : schema));
  }
  // A list's keys must be required or have a default. No other default is kept, so that objects stay as written.
  for (const [name, keys] of listKeys) {
    const { required = [], properties = {} } = definitions.get(name) ?? {};
    for (const key of keys.filter((each) => !required.includes(each)))
      properties[key] = { ...properties[key], default: published(name).properties?.[key]?.default };
  }
  return definitions;
}

function templateMetadata({ properties = {} }: OpenApiSchema): OpenApiSchema {
  const fields = Object.entries(properties).filter(([name]) => TEMPLATE_METADATA.includes(name));
  return { type: 'object', properties: Object.fromEntries(fields) };
}
