import * as z from 'zod';
import { InputError, textValue } from '../../../streams/index.ts';
import type { AzureKeyVaultSecret } from '../kind.ts';
import type { ObjectType } from '../vault/api.ts';

export const dataKeySchema = z
  .string()
  .regex(
    /^(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}$/,
    'must be up to 253 letters, digits, hyphens, underscores and dots',
  );

const TRANSFORMS = ['trim', 'base64encode', 'base64decode'] as const;
const transformSchema = textValue.choice(TRANSFORMS);
export type Transform = (typeof TRANSFORMS)[number];

/** How a vault object becomes an output's keys. Stored hashes cover its JSON, so keep its fields and their order. */
export type Conversion = {
  readonly from: ObjectType;
  readonly transforms?: readonly Transform[];
} & (
  | { readonly as: 'value' | 'json' | 'bundle' | 'leaf' | 'modulus'; readonly key: string }
  | {
      readonly as: 'tls';
      readonly serverFirst: boolean;
      /** A value that has no private key becomes `ca.crt`. */
      readonly mayBeCa?: true;
    }
  | { readonly as: 'entries'; readonly format: 'json' | 'yaml' }
  | { readonly as: 'basic-auth' }
);

interface OutputOptions {
  readonly type?: string;
  readonly dataKey?: string;
  readonly chainOrder?: string;
}

/** Throws an `InputError` if the spec is incomplete. */
export function conversionFor(
  { vault, output }: AzureKeyVaultSecret['spec'],
  options: OutputOptions,
): Conversion {
  // Kubernetes would fill such a Secret with the token of any account that its annotations name.
  if (options.type === 'kubernetes.io/service-account-token')
    throw new InputError(`a Secret of type ${options.type} cannot be an output`);

  const transforms = output?.transform ?? output?.transforms;
  switch (vault.object.type) {
    case 'secret':
      return { ...secretConversion(options), transforms: transforms?.map(transformOf) };
    case 'certificate':
      // The private key is in the secret of the same name and version.
      if (options.type === 'kubernetes.io/tls') return secretConversion(options);
      return options.type === 'Opaque'
        ? { from: 'secrets', as: 'bundle', key: dataKeyOf(options) }
        : { from: 'certificates', as: 'leaf', key: dataKeyOf(options) };
    case 'key':
      return { from: 'keys', as: 'modulus', key: dataKeyOf(options) };
    case 'multi-key-value-secret': {
      const { contentType } = vault.object;
      if (!contentType) throw new InputError('a multi-key-value-secret needs spec.vault.object.contentType');
      const format = contentType === 'application/x-json' ? 'json' : 'yaml';
      return { from: 'secrets', as: 'entries', format };
    }
  }
}

function secretConversion(options: OutputOptions): Conversion {
  const from = 'secrets';
  switch (options.type) {
    case 'kubernetes.io/tls':
      return {
        from,
        as: 'tls',
        serverFirst: options.chainOrder !== undefined,
        mayBeCa: options.dataKey === 'ca.crt' || undefined,
      };
    case 'kubernetes.io/basic-auth':
      return { from, as: 'basic-auth' };
    case 'kubernetes.io/dockerconfigjson':
      return { from, as: 'json', key: '.dockerconfigjson' };
    case 'kubernetes.io/dockercfg':
      return { from, as: 'json', key: '.dockercfg' };
    case 'kubernetes.io/ssh-auth':
      return { from, as: 'value', key: 'ssh-privatekey' };
    default:
      return { from, as: 'value', key: dataKeyOf(options) };
  }
}

function dataKeyOf({ dataKey, type }: OutputOptions): string {
  if (dataKey) return dataKey;
  const hint =
    type && type !== 'Opaque' ? `, since type ${type} has no keys of its own (types are case-sensitive)` : '';
  throw new InputError(`the output needs a dataKey${hint}`);
}

function transformOf(name: string): Transform {
  const { data } = transformSchema.safeParse(name);
  if (data) return data;
  throw new InputError(`there is no transform called ${name}: choose from ${TRANSFORMS.join(', ')}`);
}
