import type { Clock, Context } from '../../../../streams/index.ts';
import type { Tags } from '../names.ts';
import type { Settings } from '../settings.ts';
import { BackendSg } from './backend-sg.ts';
import { finderFor, type ResourceFinder } from './finder.ts';
import { ExpiringCache } from './expiring-cache.ts';
import { queryWith, type Aws, type Query } from './api.ts';
import { runSteps, type AwsAccess } from './steps.ts';

/** The AWS client, and the caches that all runs share. */
export interface Account {
  readonly aws: Aws;
  readonly settings: Settings;
  readonly backendSg: BackendSg;
  readonly finder: (query: Query) => ResourceFinder;
  readonly tags: ExpiringCache<Tags>;
  readonly ranges: ExpiringCache<(string | undefined)[]>;
}

export function createAccount(aws: Aws, settings: Settings, clock: Clock): Account {
  return {
    aws,
    settings,
    backendSg: new BackendSg(settings),
    finder: finderFor(settings, clock),
    tags: new ExpiringCache(clock, 10),
    ranges: new ExpiringCache(clock, 10),
  };
}

export function accessFor({ aws }: Account, { write, signal }: Context): AwsAccess {
  return {
    query: queryWith(aws, signal),
    run: (steps, createdIds) => runSteps(steps, aws, write, createdIds),
    isDryRun: write.isDryRun,
  };
}
