import {
  BehaviorSubject,
  catchError,
  concat,
  defer,
  distinctUntilChanged,
  EMPTY,
  finalize,
  ignoreElements,
  map,
  mergeMap,
  of,
  pairwise,
  repeat,
  startWith,
  switchMap,
  tap,
  throwError,
  timer,
  type Observable,
} from 'rxjs';
import { hasCode } from '../api/api-error.ts';
import type { ApiRequest } from '../api/api.ts';
import { asError } from '../errors.ts';
import { Lease } from '../objects/builtin-kinds.ts';
import { keyFor, type ObjectMeta } from '../objects/object.ts';
import type { Cluster } from '../watch/cluster.ts';
import type { Leadership } from './leadership.ts';

export interface ElectionOptions {
  readonly namespace: string;
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
  /** How long others wait after the last renewal. The leader stops after two thirds of it. Default 15. */
  readonly leaseSeconds?: number;
  /** Put on the Lease when this process takes it. */
  readonly metadata?: () => Pick<ObjectMeta, 'labels' | 'annotations'>;
}

/** One replica's part in a leader election. */
export interface Election extends Leadership {
  /** Campaigns for as long as it is subscribed, also after losing. Emits the errors that it retries. */
  readonly campaign$: Observable<Error>;
  /** Hands the Lease over if we hold it. Subscribe once the campaign has ended and our writes have stopped. */
  readonly release$: Observable<never>;
}

/** Elects one leader through a Lease. Standbys watch it, so a release is taken up at once. */
export function leaderElection(cluster: Cluster, options: ElectionOptions): Election {
  const { namespace, name, identity, leaseSeconds = 15 } = options;
  const { clock } = cluster;
  const holdMs = (leaseSeconds * 1000 * 2) / 3;
  const renewMs = holdMs / 5;
  const target = { kind: Lease, namespace, name, timeoutMs: holdMs / 3 };
  const deadline$ = new BehaviorSubject(-Infinity);
  /** When each recent claim was sent, by its `renewTime`. A term counts from then, because the answer may be late. */
  const claims = new Map<string, number>();

  const isOurs = (lease?: Lease): boolean => lease?.spec?.holderIdentity === identity;

  function observe(lease: Lease | undefined): void {
    const sentAt = claims.get(lease?.spec?.renewTime ?? '');
    if (!isOurs(lease)) deadline$.next(-Infinity);
    else if (sentAt !== undefined) deadline$.next(sentAt + holdMs);
  }

  function waitMs(previous: Lease | undefined, lease: Lease | undefined): number {
    if (isOurs(lease)) return renewMs;
    // Deleting the Lease does not stop its holder at once, so a standby still waits a whole duration.
    const held = lease ?? (isOurs(previous) ? undefined : previous);
    return held?.spec?.holderIdentity ? (held.spec.leaseDurationSeconds ?? leaseSeconds) * 1000 : 0;
  }

  function claim(lease: Lease | undefined): ApiRequest {
    const renewTime = new Date(clock.now()).toISOString().replace('Z', '000Z');
    for (const [time, sentAt] of claims) if (sentAt + holdMs < clock.elapsed()) claims.delete(time);
    claims.set(renewTime, clock.elapsed());
    const takeover = { acquireTime: renewTime, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 };
    const body = {
      metadata: {
        ...(isOurs(lease) ? {} : options.metadata?.()),
        name,
        resourceVersion: lease?.metadata.resourceVersion,
      },
      spec: {
        holderIdentity: identity,
        leaseDurationSeconds: leaseSeconds,
        renewTime,
        ...(isOurs(lease) ? {} : takeover),
      },
    };
    return { ...target, verb: lease ? 'patch' : 'create', body };
  }

  // Success shows up as a new state of the Lease, which ends this. A conflict means that our watch is behind.
  const keepClaiming = (lease: Lease | undefined): Observable<Error> =>
    defer(() => cluster.send(claim(lease))).pipe(
      catchError((error: unknown) =>
        hasCode(error, 409) ? cluster.send({ ...target, verb: 'get' }) : throwError(() => error),
      ),
      ignoreElements(),
      catchError((error: unknown) => of(asError(error))),
      repeat({ delay: renewMs }),
    );

  const stillOurs = { op: 'test', path: '/spec/holderIdentity', value: identity };
  return {
    isLeading: () => clock.elapsed() < deadline$.value,
    leading$: deadline$.pipe(
      switchMap((deadline) => {
        const leftMs = deadline - clock.elapsed();
        return leftMs > 0 ? concat(of(true), timer(leftMs).pipe(map(() => false))) : of(false);
      }),
      distinctUntilChanged(),
    ),
    campaign$: cluster
      .watch(Lease, { namespace, name })
      .object$(keyFor(options))
      .pipe(
        tap(observe),
        startWith(undefined),
        pairwise(),
        switchMap(([previous, lease]) =>
          timer(waitMs(previous, lease)).pipe(mergeMap(() => keepClaiming(lease))),
        ),
        finalize(() => deadline$.next(-Infinity)),
      ),
    release$: defer(() =>
      claims.size === 0
        ? EMPTY
        : cluster.send({
            ...target,
            verb: 'patch',
            patchType: 'json',
            body: [stillOurs, { op: 'remove', path: stillOurs.path }],
          }),
    ).pipe(
      ignoreElements(),
      // Either another replica holds it by now, or it will expire by itself.
      catchError(() => EMPTY),
    ),
  };
}
