import type { PipelinePolicy, PipelineResponse } from '@azure/core-rest-pipeline';
import { TimeoutError } from 'rxjs';
import { asError } from '../../../streams/index.ts';
import { VaultError } from '../vault/api.ts';

export const TIMEOUT_MS = 20_000;

/** Keeps requests on the vault's host, and turns an error response into a `VaultError`. */
export function vaultPolicy(url: string): PipelinePolicy {
  return {
    name: 'weir',
    async sendRequest(request, next) {
      // The SDK follows a page's link wherever it leads, with the token and without the abort signal.
      if (new URL(request.url).origin !== new URL(url).origin)
        throw new VaultError('refused', 'the vault pointed to another host');
      request.abortSignal ??= AbortSignal.timeout(TIMEOUT_MS);
      const response = await next(request);
      // A 401 is the challenge, which the SDK answers.
      if (response.status >= 400 && response.status !== 401) throw failureOf(response);
      return response;
    },
  };
}

function failureOf({ status, headers, bodyAsText }: PipelineResponse): VaultError {
  // The innermost code is the most exact. A proxy's answer may have none, and may not be JSON.
  const code = Array.from(bodyAsText?.matchAll(/"code"\s*:\s*"(\w{1,64})"/g) ?? []).at(-1)?.[1];
  const message = ['the vault answered', status, code].filter(Boolean).join(' ');
  if (status !== 429)
    return new VaultError([400, 403, 404].includes(status) ? 'refused' : 'unavailable', message);
  const seconds = Number(headers.get('retry-after'));
  return new VaultError('throttled', message, seconds > 0 ? seconds * 1000 : undefined);
}

/** Keeps only codes, because the SDK's messages hold request ids, and can quote a response that holds a value. */
export function toVaultError(error: unknown): VaultError {
  if (error instanceof VaultError) return error;
  if (error instanceof TimeoutError) return new VaultError('unavailable', 'the vault does not answer');
  const { statusCode, code = asError(error).name } = error as { statusCode?: number; code?: string };
  return new VaultError(
    'unavailable',
    statusCode ? `the vault answered ${statusCode} ${code}` : `the vault cannot be reached (${code})`,
  );
}
