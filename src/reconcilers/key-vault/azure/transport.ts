import { Agent } from 'node:https';
import { createDefaultHttpClient, type HttpClient, type ProxySettings } from '@azure/core-rest-pipeline';
import { proxyEnv } from '../../../streams/index.ts';

/** SDK client options that replace the SDK's own reading of the proxy variables. */
export type Transport = { readonly httpClient: HttpClient; readonly proxyOptions: ProxySettings };

/** Sends HTTPS requests as the proxy variables in `env` say. Without `env`, every request goes directly. */
export function createTransport(env?: NodeJS.ProcessEnv): Transport {
  const agent = env && new Agent({ keepAlive: true, timeout: 60_000, proxyEnv: proxyEnv(env) });
  const client = createDefaultHttpClient();
  return {
    httpClient: { sendRequest: (request) => client.sendRequest(Object.assign(request, { agent })) },
    // Never contacted. Without it the SDK parses HTTPS_PROXY itself, and throws if that has no scheme.
    proxyOptions: { host: 'http://localhost', port: 0 },
  };
}
