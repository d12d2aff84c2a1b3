import { firstValueFrom } from 'rxjs';
import { hasCode, type Cluster } from '../../streams/index.ts';
import { narrowestRules } from './access.ts';
import { AzureKeyVaultSecret } from './kind.ts';

/** The access rules that today's resources need, as lines of YAML for the WeirConfig's spec. */
export async function checkKeyVault(cluster: Cluster): Promise<string[]> {
  try {
    const rules = narrowestRules(await firstValueFrom(cluster.list(AzureKeyVaultSecret)));
    if (rules.length === 0) return [];
    return [
      '# The narrowest rules for the AzureKeyVaultSecrets that exist. Keep those that you mean to grant.',
      'keyVault:',
      '  access:',
      ...rules.map((rule) => `    - ${rule}`),
    ];
  } catch (error) {
    if (hasCode(error, 404)) return [];
    if (hasCode(error, 403)) return ['# keyVault is not checked: you may not list AzureKeyVaultSecrets'];
    throw error;
  }
}
