import { InputError, type EventMessage } from '../../streams/index.ts';
import { ruleText } from './access.ts';
import type { Content, Render } from './content/render.ts';
import type { AzureKeyVaultSecret } from './kind.ts';
import { parseOutputSpec } from './output-spec.ts';
import type { OutputField } from './output.ts';
import { pathOf, pollKeyOf } from './vault/api.ts';
import type { PollResult } from './vault/polled-object.ts';

export const ACCESS_DENIED = 'ErrAccessDenied';

/** A resource that names an output, and what it has for it. With no content, what it wrote before stays. */
export interface Source {
  readonly resource: AzureKeyVaultSecret;
  /** The type that the Secret should have. Absent: `Opaque`, or the type that another resource gives it. */
  readonly type?: string;
  /** The path of the vault object. */
  readonly path?: string;
  readonly content?: Content;
  readonly error?: InputError | EventMessage;
  /** Set for a ConfigMap if the resource's Secret has the same errors and rotations, and reports them. */
  readonly isReportedBySecret?: boolean;
}

/** Undefined while the output should wait for the first read of the vault object. */
export async function readSource(
  resource: AzureKeyVaultSecret,
  field: OutputField,
  isPermitted: boolean,
  readObject: (pollKey: string) => Promise<PollResult | undefined>,
  render: Render,
): Promise<Source | undefined> {
  const { secret } = resource.spec.output ?? {};
  const type = (field === 'secret' && secret?.type?.trim()) || undefined;
  const spec = parseOutputSpec(resource, field);
  const secretSpec = field === 'configMap' && secret ? parseOutputSpec(resource, 'secret') : undefined;
  if (spec instanceof InputError) {
    const isReportedBySecret = secretSpec instanceof InputError && secretSpec.message === spec.message;
    return { resource, type, isReportedBySecret, error: spec };
  }

  const path = pathOf(spec.object);
  const isReportedBySecret = secretSpec && 'conversion' in secretSpec && pathOf(secretSpec.object) === path;
  const source = { resource, type, path, isReportedBySecret };
  if (!isPermitted) {
    const [{ vault }, { namespace = '' }] = [spec.object, resource.metadata];
    const message = `namespace ${namespace} may not read vault ${vault}: to allow it, add ${ruleText([vault], [namespace])} to keyVault.access in the WeirConfig`;
    return { ...source, error: new InputError(message, { reason: ACCESS_DENIED }) };
  }

  const polled = await readObject(pollKeyOf(spec.object));
  if (!polled) return undefined;
  const content = polled.version && render(polled.version, spec.conversion);
  if (content instanceof InputError) {
    const target = 'key' in spec.conversion ? ` for key ${spec.conversion.key}` : '';
    const error = new InputError(`cannot use ${path}${target}: ${content.message}`, { reason: 'ErrContent' });
    return { resource, type, path, error };
  }
  const message = `cannot read ${path}: ${polled.error}`;
  return { ...source, content, error: polled.error ? { reason: 'ErrAzureVault', message } : spec.warning };
}
