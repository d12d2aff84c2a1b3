// Deploys a model by the steps of its diff alone, which is how the property tests look at each prefix of them.
import * as fc from 'fast-check';
import { expect } from '@jest/globals';
import { readActualState } from '../../../../src/reconcilers/ingress/alb/actual-state.ts';
import { createAccount } from '../../../../src/reconcilers/ingress/alb/aws/account.ts';
import { queryWith } from '../../../../src/reconcilers/ingress/alb/aws/api.ts';
import { isAwsBusy, withLagRetries } from '../../../../src/reconcilers/ingress/alb/aws/retry.ts';
import { runSteps } from '../../../../src/reconcilers/ingress/alb/aws/steps.ts';
import { diff } from '../../../../src/reconcilers/ingress/alb/diff/index.ts';
import { newStackState } from '../../../../src/reconcilers/ingress/alb/stack-run.ts';

const { signal } = new AbortController();
const write = { effect: (_, run) => run(signal) };
const clock = { elapsed: () => 0 };
const settings = { clusterName: 'test', vpcId: 'vpc-1' };

export const propertyOptions = { seed: 3, numRuns: Number(process.env.WEIR_PROPERTY_RUNS ?? 100) };

/** One process's deployment, repeated while AWS is busy. Returns how many steps its last attempt took. */
export async function deploySteps(aws, stack, modelFor, reads = {}) {
  const port = withLagRetries(aws.port, aws.lag ? [0] : []);
  const [state, account, query] = [
    newStackState(0),
    createAccount(port, settings, clock),
    queryWith(port, signal),
  ];
  const run = { stack, owners: [], account, state, access: { query }, context: { clock } };
  for (let attempt = 1; ; attempt++) {
    const createdIds = new Map();
    try {
      const actual = await readActualState(reads, run);
      const model = await modelFor({ stack, actual, finder: account.finder(query) });
      const { prepare, serve, cleanUp, retire } = diff(model, actual, {
        stack,
        ...settings,
        limits: aws.limits,
      });
      const steps = [...prepare, ...serve, ...cleanUp, ...retire];
      await runSteps(steps, port, write, createdIds);
      return steps.length;
    } catch (error) {
      if (!isAwsBusy(error) || attempt === 200) throw error;
      for (const id of createdIds.values()) state.unlisted.set(id, 0);
    }
  }
}

/** Half of the runs meet lag, and have every so many of their writes throttled. */
export const anyTrouble = fc.option(
  fc.record({ lag: fc.integer({ min: 0, max: 4 }), every: fc.integer({ min: 3, max: 9 }) }),
  { freq: 2 },
);

export function trouble(aws, given) {
  let writes = 0;
  aws.lag = given?.lag ?? 0;
  aws.throttles = (call) => !!given && !call.startsWith('Describe') && ++writes % given.every === 0;
}

/** Cuts the change from one input to another short at each step. A new process must then reach either of them. */
export async function expectEveryCutToConverge(inputs, given, { start, deploy, goalOf, summary }) {
  const goals = [summary(await goalOf(inputs[0])), summary(await goalOf(inputs[1]))];
  const steps = await deploy(await start(), inputs[1]);
  for (let cut = 0; cut < steps; cut++) {
    for (const next of [1, 0]) {
      const aws = await start();
      const last = aws.writes.length + cut;
      aws.beforeWrite = () => {
        if (aws.writes.length === last) throw new Error('cut short');
      };
      // Throttling makes it plan again, which may change the number of steps, so that starts after the cut.
      aws.lag = given?.lag ?? 0;
      await expect(deploy(aws, inputs[1])).rejects.toThrow('cut short');
      aws.beforeWrite = () => undefined;
      // A new process knows nothing of what the last one made, and takes longer to start than AWS lags.
      aws.catchUp();
      trouble(aws, given);
      await deploy(aws, inputs[next]);
      expect(summary(aws)).toEqual(goals[next]);
      aws.catchUp();
      expect(await deploy(aws, inputs[next])).toBe(0);
    }
  }
}
