import type { LoadBalancer, TargetGroup } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Clock } from '../../../../streams/index.ts';
import type { Query } from './api.ts';

export const PageSize = 400;
const MAX_AGE_MS = 10_000;

export interface Listing {
  readonly balancers: readonly LoadBalancer[];
  readonly targetGroups: readonly TargetGroup[];
}

/**
 * Every load balancer and target group in the region. AWS cannot list by tag, so if each stack listed for itself,
 * a start or a resync would take time in proportion to the square of their number.
 */
export class Inventory {
  readonly #clock: Clock;
  #latest?: Listing & { readonly startedAt: number; readonly endedAt: number };

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async list(query: Query): Promise<Listing> {
    const startedAt = this.#clock.elapsed();
    const [balancers, targetGroups] = await Promise.all([
      query('DescribeLoadBalancers', { PageSize }, (page) => page.LoadBalancers),
      query('DescribeTargetGroups', { PageSize }, (page) => page.TargetGroups),
    ]);
    this.#latest = { balancers, targetGroups, startedAt, endedAt: this.#clock.elapsed() };
    return this.#latest;
  }

  /** A recent listing that was begun after this time of `clock.elapsed`, if there is one. */
  since(time: number): Listing | undefined {
    const latest = this.#latest;
    return latest && latest.startedAt > time && this.#clock.elapsed() - latest.endedAt < MAX_AGE_MS
      ? latest
      : undefined;
  }
}
