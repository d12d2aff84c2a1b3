import type { Clock } from '../../../streams/index.ts';
import type { ObjectVersion, VaultError, VaultObject } from './api.ts';

/** What is known of a vault object. With neither field, its first read is slow and still pending. */
export interface PollResult {
  /** During an outage, the last version that was read. */
  readonly version?: ObjectVersion;
  readonly error?: string;
}

/** Timestamps have whole seconds. A get this long after one was first seen finds the last version that has it. */
const TIMESTAMP_FINAL_MS = 1500;
/** A timestamp this far behind our own clock is final too. */
const CLOCK_SKEW_MS = 300_000;

/** The state of one polled object: its latest result, and whether a list is enough to show a change. */
export class PolledObject {
  readonly object: VaultObject;
  readonly #onResult: (result: PollResult) => void;
  #result: PollResult = {};
  #timestamp?: { readonly updatedMs: number; readonly firstSeenAt: number; readonly isFinal: boolean };
  #isInOutage = false;

  constructor(object: VaultObject, onResult: (result: PollResult) => void) {
    this.object = object;
    this.#onResult = onResult;
  }

  /** Its last get failed, or a newer version may have the same timestamp, which no list would show. */
  get needsGet(): boolean {
    return !!this.#result.error || (!this.object.version && this.#timestamp?.isFinal === false);
  }

  differsFrom(listedMs: number | undefined): boolean {
    const { version, error } = this.#result;
    return version !== undefined && !error && listedMs !== this.#timestamp?.updatedMs;
  }

  /** `sentAt` is when the request left, as `clock.elapsed()`. */
  onRead(
    { id, value, updatedMs }: ObjectVersion & { updatedMs: number },
    sentAt: number,
    clock: Clock,
  ): void {
    const firstSeenAt =
      this.#timestamp?.updatedMs === updatedMs ? this.#timestamp.firstSeenAt : clock.elapsed();
    const isFinal = sentAt - firstSeenAt >= TIMESTAMP_FINAL_MS || clock.now() - updatedMs > CLOCK_SKEW_MS;
    this.#timestamp = { updatedMs, firstSeenAt, isFinal };
    this.#isInOutage = false;
    const { version, error } = this.#result;
    if (error || version?.id !== id || version.value !== value) this.#emit({ version: { id, value } });
  }

  /** An outage keeps its first message, so that it is one Event. A refusal drops the last value. */
  onFailure({ type, message }: VaultError): void {
    const { version, error } = this.#result;
    const isOutage = type !== 'refused';
    const isNew = isOutage ? !this.#isInOutage : message !== error;
    this.#isInOutage = isOutage;
    if (isNew) this.#emit({ version: isOutage ? version : undefined, error: message });
  }

  #emit(result: PollResult): void {
    this.#result = result;
    this.#onResult(result);
  }
}
