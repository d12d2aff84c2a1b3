import type { Clock, Context } from '../../../../streams/index.ts';
import type { Tags } from '../names.ts';
import type { Settings } from '../settings.ts';
import { BackendSg } from './backend-sg.ts';
import { finderFor, type ResourceFinder } from './finder.ts';
import { ExpiringCache } from './expiring-cache.ts';
import { Inventory } from './inventory.ts';
import { queryWith, type Aws, type Query } from './api.ts';
import { runSteps, type AwsAccess } from './steps.ts';

/** The AWS client, and the caches that all runs share. */
export interface Account {
  readonly aws: Aws;
  readonly settings: Settings;
  readonly backendSg: BackendSg;
  readonly finder: (query: Query) => ResourceFinder;
  readonly tags: ExpiringCache<Tags>;
  readonly inventory: Inventory;
  /** The stack that is creating a load balancer of each name, which AWS may not list yet. */
  readonly newNames: ExpiringCache<string>;
}

export function createAccount(aws: Aws, settings: Settings, clock: Clock): Account {
  return {
    aws,
    settings,
    backendSg: new BackendSg(settings),
    finder: finderFor(settings, clock),
    tags: new ExpiringCache(clock, 10),
    newNames: new ExpiringCache(clock, 1),
    inventory: new Inventory(clock),
  };
}

export function accessFor({ aws }: Account, { write, signal }: Context): AwsAccess {
  return {
    query: queryWith(aws, signal),
    run: (steps, createdIds) => runSteps(steps, aws, write, createdIds),
    isDryRun: write.isDryRun,
  };
}
