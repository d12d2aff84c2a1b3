import { allow, ConfigMap, defineReconciler, Namespace, onceLoaded, Secret } from '../../streams/index.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { flagsSchema, settingsSchema } from './settings.ts';

export const keyVault = defineReconciler({
  section: 'keyVault',
  summary: 'Syncs Azure Key Vault objects to Secrets and ConfigMaps, as AzureKeyVaultSecret resources ask.',
  settings: settingsSchema,
  flags: flagsSchema,
  crds: { family: 'key-vault', kinds: [AzureKeyVaultSecret] },
  rules: [
    ...allow(['read'], Namespace),
    ...allow(['read', 'status'], AzureKeyVaultSecret),
    ...allow(['read', 'create', 'patch', 'delete'], Secret, ConfigMap),
  ],
  run: (runtime) =>
    onceLoaded(runtime, async () => {
      const [{ connectToAzure }, { keyVaultPipeline }] = await Promise.all([
        import('./azure/client.ts'),
        import('./pipeline.ts'),
      ]);
      return keyVaultPipeline(runtime, await connectToAzure(runtime.flags, process.env, runtime.log));
    }),
});
