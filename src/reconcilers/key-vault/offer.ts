import type { EventMessage } from '../../streams/index.ts';
import type { Render } from './content/render.ts';
import type { AzureKeyVaultSecret } from './kind.ts';
import type { Slot } from './output.ts';
import type { Source } from './plan.ts';
import { requestOf } from './request.ts';
import { pathOf } from './vault/api.ts';
import type { Vaults } from './vault/vaults.ts';

/** With neither content nor a problem, its first read is taking long. */
export interface Offer extends Source<AzureKeyVaultSecret> {
  readonly problem?: EventMessage;
  /** The resource's Secret meets the same news, and is the one to tell of it. */
  readonly isEcho?: boolean;
  /** Names the vault object. */
  readonly path?: string;
}

/** What a resource has for one of its outputs now, or undefined while its first read is worth waiting for. */
export function offerOf(
  resource: AzureKeyVaultSecret,
  slot: Slot,
  isPermitted: boolean,
  vaults: Pick<Vaults, 'reading'>,
  render: Render,
): Offer | undefined {
  const { metadata, spec } = resource;
  const type = (slot === 'secret' && spec.output?.secret?.type?.trim()) || 'Opaque';
  const request = requestOf(resource, slot);
  const sibling = slot === 'configMap' && spec.output?.secret ? requestOf(resource, 'secret') : undefined;
  if ('invalid' in request) {
    const isEcho = sibling && 'invalid' in sibling && sibling.invalid === request.invalid;
    return { resource, type, isEcho, problem: { reason: 'ErrInvalidSpec', message: request.invalid } };
  }

  const path = pathOf(request.object);
  const offer = {
    resource,
    type,
    path,
    isEcho: sibling && 'object' in sibling && pathOf(sibling.object) === path,
  };
  if (!isPermitted) {
    const message = `keyVault.access does not let namespace ${metadata.namespace} read vault ${request.object.vault}`;
    return { ...offer, problem: { reason: 'ErrAccessDenied', message } };
  }

  const reading = vaults.reading(request.object);
  if (!reading) return undefined;
  const content = reading.version && render(reading.version, request.recipe);
  if (content && 'unusable' in content)
    return {
      ...offer,
      isEcho: false,
      problem: { reason: 'ErrContent', message: `cannot use ${path}: ${content.unusable}` },
    };
  const problem = reading.problem && {
    reason: 'ErrAzureVault',
    message: `cannot read ${path}: ${reading.problem}`,
  };
  return { ...offer, content, problem: problem || undefined };
}
