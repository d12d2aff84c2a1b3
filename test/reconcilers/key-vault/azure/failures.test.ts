import { expect, jest, test } from '@jest/globals';
import { toVaultError, vaultPolicy } from '../../../../src/reconcilers/key-vault/azure/failures.ts';

const policy = vaultPolicy('https://main.vault.example');
const answer = (status, bodyAsText = undefined, headers = {}) =>
  policy.sendRequest({ url: 'https://main.vault.example:443/secrets' }, async () => ({
    status,
    bodyAsText,
    headers: new Map(Object.entries(headers)),
  }));

test('a link to another host is not followed', async () => {
  const send = jest.fn();
  await expect(policy.sendRequest({ url: 'https://other.vault.example/secrets' }, send)).rejects.toThrow(
    'another host',
  );
  expect(send).not.toHaveBeenCalled();
});

test('a response is judged by its status, with or without a body', async () => {
  await expect(answer(429)).rejects.toMatchObject({ type: 'throttled', retryAfterMs: undefined });
  await expect(answer(429, '', { 'retry-after': '3' })).rejects.toMatchObject({ retryAfterMs: 3000 });
  await expect(answer(502, '<html>')).rejects.toMatchObject({
    type: 'unavailable',
    message: 'the vault answered 502',
  });
  await expect(answer(401)).resolves.toMatchObject({ status: 401 });
});

test("the SDK's own message is never passed on", () => {
  const error = Object.assign(new Error('cannot parse {"value":"hunter2'), {
    statusCode: 200,
    code: 'PARSE_ERROR',
  });
  expect(toVaultError(error).message).toBe('the vault answered 200 PARSE_ERROR');
});
