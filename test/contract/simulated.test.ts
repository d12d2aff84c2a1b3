import { describe } from '@jest/globals';
import { webhooksOf } from '../../src/streams/host/program.ts';
import { createCluster } from '../../src/streams/index.ts';
import { SimulatedServer } from '../../src/testing/server/server.ts';
import { contract } from './contract.ts';
import { Guest, program, Widget } from './program.ts';

describe('the simulated server', () =>
  contract(() => {
    const server = new SimulatedServer([Widget, Guest], {
      webhooks: webhooksOf(program).admission,
      installation: { name: program.name, namespace: 'default' },
      cluster: () => createCluster(api),
      stateOf: () => undefined,
      onError: () => undefined,
    });
    const api = server.connect({ username: 'admin', agent: 'test' });
    const apiWith = (rules) =>
      server.connect({
        username: 'system:serviceaccount:default:limited',
        agent: 'test',
        roles: [{ rules }],
      });
    return { api, apiWith, stop: () => undefined };
  }));
