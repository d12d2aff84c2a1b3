import * as z from 'zod';
import { asError, InputError, objectNameSchema, parse, textValue } from '../../streams/index.ts';
import { dataKeySchema, conversionFor, type Conversion } from './content/conversion.ts';
import type { AzureKeyVaultSecret } from './kind.ts';
import { OUTPUT_FIELDS, type OutputField } from './output.ts';
import { intervalSchema } from './settings.ts';
import type { VaultObject } from './vault/api.ts';

/** The validated spec of one of a resource's outputs. */
export interface OutputSpec {
  readonly object: VaultObject;
  readonly conversion: Conversion;
  /** A mistake that does not stop the output. */
  readonly warning?: InputError;
}

const POLL_INTERVAL = 'kube-weir.dev/poll-interval';

const lowerCase = textValue.string.toLowerCase();
const unlessEmpty = textValue.string.transform((text) => text || undefined);

// These names become a host and a path, so they must hold nothing that a URL gives a meaning to.
const vaultSchema = z.object({
  name: lowerCase.regex(
    /^(?=.{3,24}$)[a-z0-9]+(-[a-z0-9]+)*$/,
    "must be the vault's name, not its address: 3 to 24 letters, digits and single hyphens",
  ),
  object: z.object({
    name: lowerCase.regex(/^[a-z0-9-]{1,127}$/, 'must be up to 127 letters, digits and hyphens'),
    version: lowerCase
      .regex(/^([0-9a-f]{32})?$/, 'must be 32 hex digits, or empty for the latest')
      .optional(),
  }),
  azureIdentity: z
    .undefined('is not supported, because one identity reads for all: remove it, and see keyVault.access')
    .optional(),
});

const outputSchema = z.object({
  name: textValue.string.pipe(objectNameSchema),
  type: unlessEmpty.optional(),
  dataKey: unlessEmpty.pipe(dataKeySchema.optional()).optional(),
  chainOrder: z.string().optional(),
});

const SCHEMAS = {
  secret: resourceSchema(z.object({ secret: outputSchema }).transform(({ secret }) => secret)),
  configMap: resourceSchema(z.object({ configMap: outputSchema }).transform(({ configMap }) => configMap)),
};

type Spec = { vault: z.output<typeof vaultSchema>; output: z.output<typeof outputSchema> };

function resourceSchema(output: z.ZodType<Spec['output']>): z.ZodType<{ spec: Spec }> {
  return z.object({ spec: z.object({ vault: vaultSchema, output }) });
}

export function parseOutputSpec(resource: AzureKeyVaultSecret, field: OutputField): OutputSpec | InputError {
  try {
    const { vault, output } = parse(SCHEMAS[field], resource).spec;
    const conversion = conversionFor(resource.spec, output);
    const { name, version } = vault.object;
    const object = { vault: vault.name, type: conversion.from, name, version: version || undefined };
    const interval = resource.metadata.annotations?.[POLL_INTERVAL];
    if (interval === undefined) return { object, conversion };
    const { data: intervalMs, error } = intervalSchema.safeParse(interval.trim());
    const warning = error && new InputError(`${POLL_INTERVAL} is not used: it ${error.issues[0]?.message}`);
    return { object: { ...object, intervalMs }, conversion, warning };
  } catch (error) {
    return error instanceof InputError ? error : new InputError(asError(error).message);
  }
}

export function vaultObjectsOf(resource: AzureKeyVaultSecret): VaultObject[] {
  return OUTPUT_FIELDS.filter((field) => resource.spec.output?.[field]?.name)
    .map((field) => parseOutputSpec(resource, field))
    .flatMap((spec) => (spec instanceof InputError ? [] : [spec.object]));
}
