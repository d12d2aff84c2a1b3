import * as z from 'zod';
import { defineCustomKind, type ObjectOf } from '../../streams/index.ts';

const object = z.object({
  name: z.string(),
  type: z.enum(['secret', 'certificate', 'key', 'multi-key-value-secret']),
  version: z.string().optional().describe('Default: the latest.'),
  contentType: z
    .enum(['application/x-json', 'application/x-yaml'])
    .optional()
    .describe('How a multi-key-value-secret is written.'),
});

const output = z.object({
  secret: z
    .object({
      name: z.string(),
      type: z.string().optional(),
      dataKey: z.string().optional(),
      chainOrder: z.enum(['ensureserverfirst']).optional(),
    })
    .optional(),
  configMap: z.object({ name: z.string(), dataKey: z.string() }).optional(),
  transform: z.array(z.string()).optional().describe('trim, base64encode or base64decode, run in order.'),
  transforms: z.array(z.string()).optional().describe('What v1alpha1 calls transform.'),
});

export const AzureKeyVaultSecret = defineCustomKind({
  checkedBy: 'reconciler',
  apiVersion: 'spv.no/v2beta1',
  alsoServed: ['v2alpha1', 'v1', 'v1alpha1'],
  kind: 'AzureKeyVaultSecret',
  plural: 'azurekeyvaultsecrets',
  shortNames: ['akvs'],
  categories: ['all'],
  scope: 'Namespaced',
  schema: z.object({
    spec: z.object({
      vault: z.object({ name: z.string(), object, azureIdentity: z.object({ name: z.string() }).optional() }),
      output: output.optional(),
    }),
    status: z
      .object({
        secretName: z.string(),
        secretHash: z.string(),
        configMapName: z.string(),
        configMapHash: z.string(),
        lastAzureUpdate: z.string().describe('When an output last took new content.'),
      })
      .partial()
      .optional(),
  }),
  columns: [
    { name: 'Vault', type: 'string', jsonPath: '.spec.vault.name' },
    { name: 'Object', type: 'string', jsonPath: '.spec.vault.object.name' },
    { name: 'Secret', type: 'string', jsonPath: '.status.secretName' },
    { name: 'ConfigMap', type: 'string', jsonPath: '.status.configMapName' },
    { name: 'Changed', type: 'date', jsonPath: '.status.lastAzureUpdate' },
  ],
});

export type AzureKeyVaultSecret = ObjectOf<typeof AzureKeyVaultSecret>;
