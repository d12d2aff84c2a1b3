import { glob, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { Finding } from '../../reconcilers/ingress/finding.ts';
import {
  asError,
  InputError,
  isJsonObject,
  keyFor,
  objectNameSchema,
  parse,
  type UnknownObject,
} from '../../streams/index.ts';
import { fromFile, objectsIn } from '../manifest-files.ts';

const INGRESS_VERSION = 'networking.k8s.io/v1';
const CLUSTER_SCOPED = ['IngressClass', 'IngressClassParams', 'Namespace', 'WeirConfig'];

/** Templates leave `null` where they have nothing to say, and the API server takes that as absent. */
const optional = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> =>
  schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();
const text = z.string('must be a string: put it in quotes');
const texts = optional(
  z.record(
    z.string(),
    text.nullable().transform((value) => value ?? ''),
  ),
);
const hostName = text.refine(
  (host) => host === '' || objectNameSchema.safeParse(host.replace(/^\*\./, '')).success,
  'must be a host name in lower case',
);

const backend = z.strictObject({
  service: optional(
    z.strictObject({ name: text, port: z.strictObject({ name: optional(text), number: optional(z.int()) }) }),
  ),
  resource: optional(z.looseObject({})),
});
const path = z.strictObject({
  path: optional(text),
  pathType: z.enum(['Exact', 'Prefix', 'ImplementationSpecific']),
  backend,
});

/** What the API server would check, for the kinds that are read. */
const SCHEMAS: Readonly<Record<string, z.ZodType>> = {
  Ingress: z.looseObject({
    spec: z.strictObject({
      ingressClassName: optional(text),
      defaultBackend: optional(backend),
      tls: optional(
        z.array(z.strictObject({ hosts: optional(z.array(hostName)), secretName: optional(text) })),
      ),
      rules: optional(
        z.array(
          z.strictObject({
            host: optional(hostName),
            http: optional(z.strictObject({ paths: z.array(path) })),
          }),
        ),
      ),
    }),
  }),
  IngressClass: z.looseObject({ spec: z.looseObject({ controller: text }) }),
  IngressClassParams: z.looseObject({}),
  Service: z.looseObject({
    spec: z.looseObject({ ports: optional(z.array(z.looseObject({ port: z.int() }))) }),
  }),
  ConfigMap: z.looseObject({ data: texts }),
  Namespace: z.looseObject({}),
  Policy: z.looseObject({}),
  WeirConfig: z.looseObject({}),
};

const metadataSchema = z.looseObject({
  name: text,
  namespace: optional(text),
  annotations: texts,
  labels: texts,
  creationTimestamp: optional(text),
});

const withValidMetadata = z.object({ metadata: metadataSchema });
const withIngressVersion = z.object({ apiVersion: z.literal(INGRESS_VERSION, `must be ${INGRESS_VERSION}`) });
const nameAsWritten = z
  .object({ name: z.string(), namespace: optional(z.string()) })
  .catch({ name: '?', namespace: undefined });

export interface Manifests {
  readonly objects: UnknownObject[];
  /** The Ingresses that the API server would reject. */
  readonly invalid: Finding[];
}

async function filesIn(path: string): Promise<string[]> {
  const isFolder = path !== '-' && (await stat(path).catch(() => undefined))?.isDirectory();
  if (!isFolder) return [path];
  const names = await Array.fromAsync(glob('**/*.{yaml,yml,json,YAML,YML,JSON}', { cwd: path }));
  return names.sort().map((name) => join(path, name));
}

/** Of two objects with one name, the later counts. Those that do not say how old they are count as created in order. */
export async function readManifests(paths: readonly string[], namespace: string): Promise<Manifests> {
  const objects = new Map<string, UnknownObject>();
  const invalid: Finding[] = [];
  const files = (await Promise.all(paths.map(filesIn))).flat();

  function take(document: unknown): void {
    if (!isJsonObject(document) || typeof document.kind !== 'string') return;
    // An Ingress with a mistyped kind must not pass unseen.
    const hasRules =
      document.apiVersion === INGRESS_VERSION && isJsonObject(document.spec) && 'rules' in document.spec;
    const kind = hasRules
      ? 'Ingress'
      : Object.keys(SCHEMAS).find(
          (each) => each.toLowerCase() === String(document.kind).trim().toLowerCase(),
        );
    // Other projects have kinds with these names.
    const isOurs =
      kind === 'Ingress' ||
      /^(v1$|networking\.k8s\.io\/|k8s\.nginx\.org\/|elbv2\.|kube-weir\.dev\/)/.test(
        String(document.apiVersion),
      );
    if (!kind || !isOurs) return;
    const written = nameAsWritten.parse(document.metadata);
    const name = {
      name: written.name,
      namespace: CLUSTER_SCOPED.includes(kind) ? undefined : written.namespace || namespace,
    };
    try {
      if (document.kind !== kind) throw new InputError(`kind: must be ${kind}`);
      // An older Ingress fails in many fields, and only its version is worth a message.
      if (kind === 'Ingress') parse(withIngressVersion, document);
      const { metadata } = parse(withValidMetadata, document);
      const id = `${kind} ${keyFor(name)}`;
      const creationTimestamp = metadata.creationTimestamp ?? `9999-${String(objects.size).padStart(9, '0')}`;
      const object = {
        ...(parse(SCHEMAS[kind] ?? z.never(), document) as object),
        metadata: { uid: id, ...metadata, ...name, creationTimestamp },
      };
      objects.set(id, object);
    } catch (error) {
      const message = asError(error).message.split('; ').slice(0, 3).join('; ');
      if (kind !== 'Ingress') throw new InputError(`${kind} ${keyFor(name)}: ${message}`);
      invalid.push({
        ingress: keyFor(name),
        verdict: 'refused',
        message: `The API server would reject it: ${message}`,
      });
    }
  }

  for (const file of new Set(files)) await fromFile(file, (content) => objectsIn(content).forEach(take));
  return { objects: [...objects.values()], invalid };
}
