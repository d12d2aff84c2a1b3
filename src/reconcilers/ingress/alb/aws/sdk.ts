import { setTimeout as sleep } from 'node:timers/promises';
import { ACMClient } from '@aws-sdk/client-acm';
import { EC2Client } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { ShieldClient } from '@aws-sdk/client-shield';
import { WAFV2Client } from '@aws-sdk/client-wafv2';
import { proxyEnv } from '../../../../streams/index.ts';
import type { Aws, Call, Connection } from './api.ts';
import { COMMANDS } from './commands.ts';
import { createPacer } from './pacing.ts';
import { withLagRetries } from './retry.ts';

interface Client {
  send(command: unknown, options: { abortSignal: AbortSignal }): Promise<never>;
  destroy(): void;
}

/** Credentials, region and endpoint come from the SDK's standard chain. */
export function connect(): Connection {
  // The SDK makes Node agents from these options, and hands them on to the STS client of its credential chain.
  // Instance metadata and container credentials use agents of their own, so they are never proxied.
  const agent = { proxyEnv: proxyEnv() };
  const timeouts = { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true };
  const config = { maxAttempts: 5, requestHandler: { ...timeouts, httpAgent: agent, httpsAgent: agent } };
  const clients = {
    acm: new ACMClient(config),
    ec2: new EC2Client(config),
    elb: new ElasticLoadBalancingV2Client(config),
    shield: new ShieldClient(config),
    waf: new WAFV2Client(config),
  } as unknown as Record<(typeof COMMANDS)[Call][0], Client>;
  const delayOf = createPacer();
  const send: Aws = async (call, input, signal) => {
    const [service, Command] = COMMANDS[call];
    const delay = delayOf(`${service}:${call}`, performance.now());
    if (delay > 0) await sleep(delay, undefined, { signal });
    return clients[service].send(new (Command as new (input: unknown) => unknown)(input), {
      abortSignal: signal,
    });
  };
  return {
    aws: withLagRetries(send),
    close: () => Object.values(clients).forEach((client) => client.destroy()),
  };
}
