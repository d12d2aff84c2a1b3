import {
  asyncScheduler,
  catchError,
  EMPTY,
  from,
  ignoreElements,
  interval,
  map,
  merge,
  mergeMap,
  Observable,
  startWith,
  Subject,
  switchMap,
  take,
  tap,
  timer,
  toArray,
} from 'rxjs';
import { workQueue, type Clock, type Trigger } from '../../../streams/index.ts';
import {
  OBJECT_TYPES,
  pollKeyOf,
  type ObjectType,
  type VaultApi,
  type VaultError,
  type VaultObject,
} from './api.ts';
import { PolledObject, type PollResult } from './polled-object.ts';

const CONCURRENCY = 8;
const BACKOFF = { initialMs: 500, maxMs: 60_000 };
const LONGEST_PAUSE_MS = 600_000;
/** How long a request is retried before its failure is reported. */
const OUTAGE_GRACE_MS = 2000;
const THROTTLING_GRACE_MS = 60_000;
/** No list shows a lost permission or a disabled old version, so each object is read once in this many polls. */
const FULL_READ_ROUNDS = 60;
/** How long an output waits for a first read, so that it can take all its sources in one write. */
const FIRST_READ_MS = 2000;

/** Keeps the polled objects of one vault up to date, with as few requests as it can. */
export class Poller {
  readonly #api: VaultApi;
  readonly #clock: Clock;
  readonly #objects = new Map<string, PolledObject>();
  /** How many requests the last list of each type took. */
  readonly #listCost = new Map<ObjectType, number>();
  readonly #failingSince = new Map<string, number>();
  /** The queue's keys are the poll keys of objects to get, and the object types to list. */
  readonly #now = new Subject<string>();
  readonly #withinInterval = new Subject<readonly string[]>();
  readonly #pauses = new Subject<number>();
  #throttling?: { readonly since: number; readonly count: number };

  constructor(api: VaultApi, clock: Clock) {
    this.#api = api;
    this.#clock = clock;
  }

  /** Polls while it is subscribed. */
  run(intervalMs$: Observable<number>): Observable<never> {
    const spread$ = (ms: number): Observable<Trigger> =>
      merge(this.#withinInterval, interval(ms).pipe(map((round) => this.#startRound(round)))).pipe(
        mergeMap((keys) =>
          from(keys).pipe(mergeMap((key, i) => timer((i * ms) / keys.length).pipe(map(() => key)))),
        ),
        map((key) => ({ key, causes: [], backlog: true })),
      );
    const concurrency$ = this.#pauses.pipe(
      switchMap((ms) =>
        timer(ms).pipe(
          map(() => CONCURRENCY),
          startWith(0),
        ),
      ),
      startWith(CONCURRENCY),
    );
    return merge(
      this.#now.pipe(map((key) => ({ key, causes: [] }))),
      intervalMs$.pipe(switchMap(spread$)),
    ).pipe(
      workQueue(({ key }) => this.#request(key), {
        concurrency$,
        abort$: this.#pauses,
        backoff: BACKOFF,
        clock: this.#clock,
      }),
      ignoreElements(),
    );
  }

  /** Polls an object. Needs `run` subscribed, and one subscriber per object. */
  poll(object: VaultObject): Observable<PollResult> {
    const key = pollKeyOf(object);
    // Not a pipeline, whose subscribers would take kilobytes for each of thousands of objects.
    return new Observable((subscriber) => {
      const slowFirstRead = asyncScheduler.schedule(() => subscriber.next({}), FIRST_READ_MS);
      const onResult = (result: PollResult): void => {
        slowFirstRead.unsubscribe();
        subscriber.next(result);
      };
      this.#objects.set(key, new PolledObject(object, onResult));
      this.refresh(key);
      return () => {
        slowFirstRead.unsubscribe();
        this.#objects.delete(key);
        this.#failingSince.delete(key);
      };
    });
  }

  /** Reads an object at once, if it is being polled here. */
  refresh(key: string): void {
    if (this.#objects.has(key)) this.#now.next(key);
  }

  /** Starts the lists that take fewer requests than gets would, and returns the keys that need a get anyway. */
  #startRound(round: number): string[] {
    // A list that was forbidden or too long may no longer be.
    if (round % FULL_READ_ROUNDS === FULL_READ_ROUNDS - 1) this.#listCost.clear();
    const listed = OBJECT_TYPES.filter(
      (type) => this.#unpinned(type).length > (this.#listCost.get(type) ?? 1),
    );
    const due = this.#inRounds().filter(
      ({ object, needsGet }, position) =>
        needsGet ||
        (position + round + 1) % FULL_READ_ROUNDS === 0 ||
        !(object.version || listed.includes(object.type)),
    );
    for (const type of listed) this.#now.next(type);
    return due.map(({ object }) => pollKeyOf(object));
  }

  #unpinned(type: ObjectType): PolledObject[] {
    return this.#inRounds().filter(({ object }) => object.type === type && !object.version);
  }

  #inRounds(): PolledObject[] {
    return [...this.#objects.values()].filter(({ object }) => !object.intervalMs);
  }

  #request(key: string): Observable<never> {
    const type = OBJECT_TYPES.find((each) => each === key);
    return type ? this.#list(type) : this.#get(key);
  }

  #get(key: string): Observable<never> {
    const polled = this.#objects.get(key);
    if (!polled) return EMPTY;
    const sentAt = this.#clock.elapsed();
    const get$ = this.#api.get(polled.object).pipe(tap((read) => polled.onRead(read, sentAt, this.#clock)));
    return this.#withRetries(key, get$, (error) => {
      polled.onFailure(error);
      // Have the queue go on retrying, because the next poll may be hours away.
      if (error.type === 'unavailable') throw error;
    });
  }

  #list(type: ObjectType): Observable<never> {
    const wanted = this.#unpinned(type);
    if (wanted.length === 0) return EMPTY;
    const getInstead = (): void => this.#withinInterval.next(wanted.map(({ object }) => pollKeyOf(object)));
    // A list that takes more requests than the gets that it would save is given up.
    const list$ = this.#api.list(type).pipe(
      take(wanted.length),
      toArray(),
      tap((pages) => {
        const isComplete = pages.length < wanted.length;
        this.#listCost.set(type, isComplete ? pages.length : 2 * pages.length);
        if (!isComplete) return getInstead();
        const timestamps = new Map(pages.flat());
        for (const polled of wanted)
          if (polled.differsFrom(timestamps.get(polled.object.name)))
            this.#now.next(pollKeyOf(polled.object));
      }),
    );
    return this.#withRetries(type, list$, (error) => {
      if (error.type === 'refused') this.#listCost.set(type, Infinity);
      getInstead();
    });
  }

  /** Rethrows an outage, so that the queue retries, until its grace period is over. A 429 pauses the whole vault. */
  #withRetries(
    key: string,
    request$: Observable<unknown>,
    onFailure: (error: VaultError) => void,
  ): Observable<never> {
    const since = this.#failingSince.get(key) ?? this.#clock.elapsed();
    const clearFailures = (): void => {
      this.#failingSince.delete(key);
      this.#throttling = undefined;
    };
    return request$.pipe(
      tap(clearFailures),
      ignoreElements(),
      catchError((error: VaultError) => {
        if (error.type === 'throttled') {
          this.#pause(error);
          return EMPTY;
        }
        if (error.type === 'refused') clearFailures();
        else {
          this.#failingSince.set(key, since);
          if (this.#clock.elapsed() - since < OUTAGE_GRACE_MS) throw error;
        }
        onFailure(error);
        return EMPTY;
      }),
    );
  }

  /** Aborts every request in flight, and the queue sends them again afterwards. */
  #pause(error: VaultError): void {
    const { since, count } = this.#throttling ?? { since: this.#clock.elapsed(), count: 0 };
    this.#throttling = { since, count: count + 1 };
    this.#pauses.next(Math.min(error.retryAfterMs ?? 1000 * 2 ** Math.min(count, 4), LONGEST_PAUSE_MS));
    if (this.#clock.elapsed() - since < THROTTLING_GRACE_MS) return;
    for (const polled of this.#objects.values()) polled.onFailure(error);
  }
}
