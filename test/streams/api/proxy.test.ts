import { Agent } from 'node:https';
import { expect, test } from '@jest/globals';
import { proxyEnv } from '../../../src/streams/index.ts';

/** Asks the agent's own matcher, because a direct request to these hosts would leave the machine. */
function firstHop(host, NO_PROXY) {
  const agent = new Agent({ proxyEnv: proxyEnv({ HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY }) });
  const proxy =
    agent[Object.getOwnPropertySymbols(agent).find((symbol) => symbol.description === 'kProxyConfig')];
  return proxy.shouldUseProxy(host, 443) ? 'proxy' : 'direct';
}

test.each([
  ['10.96.0.1', '10.96.0.0/12', 'direct'],
  ['10.111.255.255', 'other, 10.100.3.4/12', 'direct'],
  ['10.112.0.1', '10.96.0.0/12', 'proxy'],
  ['api.corp.example', 'CORP.example', 'direct'],
  ['corp.example', 'corp.example', 'direct'],
  ['corp.example', '.corp.example', 'proxy'],
  ['notcorp.example', 'corp.example', 'proxy'],
  ['corp.example', 'corp.example:443', 'direct'],
  ['corp.example', '*', 'direct'],
  ['localhost', '', 'direct'],
  ['127.0.0.2', '', 'direct'],
])('%s with NO_PROXY=%s goes %s, as for Go', (host, noProxy, expected) => {
  expect(firstHop(host, noProxy)).toBe(expected);
});
