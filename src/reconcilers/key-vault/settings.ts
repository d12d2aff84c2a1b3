import * as z from 'zod';
import { durationSchema, scopeFields } from '../../streams/index.ts';

const accessRule = z
  .object({
    vaults: z
      .array(z.string().regex(/^(\*|[A-Za-z0-9-]{3,24})$/, 'must be the name of a vault, or *'))
      .min(1)
      .describe('Names of vaults, or `*` for all.'),
    namespaces: scopeFields.namespaces.describe('These namespaces may read them.'),
    namespaceSelector: scopeFields.namespaceSelector.describe('Namespaces with these labels may read them.'),
  })
  // The API server drops a misspelt field, which must not open a vault to everyone.
  .refine(
    ({ namespaces, namespaceSelector }) => namespaces ?? namespaceSelector,
    'needs namespaces or namespaceSelector (an empty selector means every namespace)',
  );

export const intervalSchema = durationSchema.refine(
  (ms) => ms >= 100 && ms <= 86_400_000,
  'must be between 100ms and 24h',
);

export const settingsSchema = z.object({
  pollInterval: intervalSchema.prefault('30s').describe('How often each vault is checked for changes.'),
  minPollInterval: intervalSchema
    .prefault('5s')
    .describe("A resource's own interval is raised to this, or to `pollInterval` if that is shorter."),
  access: z
    .array(accessRule)
    .optional()
    .describe('Which namespaces may read which vaults. With no rule, nothing is read.'),
  ...scopeFields,
});

export type Settings = z.output<typeof settingsSchema>;

export const flagsSchema = z.object({
  keyVaultUrl: z
    .string()
    .trim()
    .refine((url) => /^https:\/\/[^?#@]+$/i.test(url) && URL.canParse(url), 'must be an https:// address')
    .optional()
    .meta({ value: 'url', description: "the address of every vault; {vault} stands for the vault's name" }),
  cloudconfig: z
    .string()
    .optional()
    .meta({ value: 'path', description: 'the Azure cloud config file that holds the Key Vault identity' }),
});

export type Flags = z.output<typeof flagsSchema>;
