import { createHash, randomUUID } from 'node:crypto';
import type { Warning } from '../activity.ts';
import { timestamp, type Clock } from '../clock.ts';
import { Event } from '../objects/builtin-kinds.ts';
import { apiVersionOf, type Kind } from '../objects/kind.ts';
import { isNewer, keyOf, type KubeObject } from '../objects/object.ts';
import { defineIndex } from '../collection/indexes.ts';
import type { Cluster } from '../watch/cluster.ts';
import type { Collection } from '../collection/collection.ts';
import type { Reader } from './reader.ts';
import type { Writer } from './writer.ts';

/** What an Event says. */
export interface EventMessage {
  /** One word in CamelCase. */
  readonly reason: string;
  readonly message: string;
}

/** What an Event says of a state that lasts. */
export interface LastingEventMessage extends EventMessage {
  /** Tells apart the failures that one object can have at the same time. Default: the queue's name. */
  readonly topic?: string;
}

/** Marks the Events that tell of a lasting state. Its value stands for one object and one topic. */
const TOPIC = 'kube-weir.dev/topic';
const MAX_MESSAGE = 1024;

type PastEvent = KubeObject & Pick<Event, 'type' | 'reason' | 'message'> & { readonly about?: string };

function essentials({
  metadata: { name, namespace, uid, resourceVersion, labels },
  involvedObject,
  type,
  reason,
  message,
}: Event): PastEvent {
  return {
    metadata: { name, namespace, uid, resourceVersion, labels },
    about: involvedObject.uid,
    type,
    reason,
    message,
  };
}

const byObject = defineIndex<PastEvent>('involved object', ({ about = '' }) => [about]);

/** The Events of lasting states. They are read back from the cluster, so that a restart repeats none. */
export function watchPastEvents(cluster: Cluster): Collection<PastEvent> {
  return cluster.watch(Event, {
    selector: { matchExpressions: [{ key: TOPIC, operator: 'Exists' }] },
    project: essentials,
  });
}

export interface EventSink {
  readonly component: string;
  readonly topic: string;
  readonly past: Collection<PastEvent>;
  readonly clock: Clock;
}

/** Events mark changes of state, once. They are best effort: no method fails. */
export class Events {
  readonly #sink: EventSink;
  readonly #read: Reader;
  readonly #write: Writer;
  readonly #onWarning: ((warning: Warning) => void) | undefined;

  constructor(sink: EventSink, read: Reader, write: Writer, onWarning?: (warning: Warning) => void) {
    this.#onWarning = onWarning;
    this.#sink = sink;
    this.#read = read;
    this.#write = write;
  }

  /** Tells of something that this run has just done or seen happen. */
  happened(
    kind: Kind,
    object: KubeObject,
    content: EventMessage,
    type: 'Normal' | 'Warning' = 'Normal',
  ): Promise<void> {
    return this.#create(kind, object, type, content, digest(randomUUID()));
  }

  /**
   * A lasting failure: one Warning, however often it is called, until the content changes or the Event expires. The
   * object counts as failing, in the config's status and on the live page, until a run of this key no longer calls it.
   */
  async failing(kind: Kind, object: KubeObject, content: LastingEventMessage): Promise<void> {
    const { reason, message } = content;
    this.#onWarning?.({ object: { kind: kind.kind, key: keyOf(object) }, reason, message });
    const topic = this.#topicOf(object, content);
    const last = await this.#lastOn(object, content);
    if (last?.type === 'Warning' && last.reason === content.reason && last.message === clip(content.message))
      return;
    await this.#create(
      kind,
      object,
      'Warning',
      content,
      digest(topic, last?.metadata.name, content.reason, content.message),
      topic,
    );
  }

  /** The end of a failure: one Normal Event if the last on the topic was a Warning, and otherwise nothing. */
  async recovered(kind: Kind, object: KubeObject, content: LastingEventMessage): Promise<void> {
    const last = await this.#lastOn(object, content);
    if (last?.type !== 'Warning') return;
    const topic = this.#topicOf(object, content);
    await this.#create(kind, object, 'Normal', content, digest(topic, last.metadata.name), topic);
  }

  #topicOf(object: KubeObject, content: LastingEventMessage): string {
    return digest(object.metadata.uid, content.topic ?? this.#sink.topic);
  }

  async #lastOn(object: KubeObject, content: LastingEventMessage): Promise<PastEvent | undefined> {
    // Where past Events cannot be read, their derived names still make the server refuse a repeat.
    const past = await this.#read.untracked(this.#sink.past).catch(() => undefined);
    const events = past?.lookup(byObject, object.metadata.uid ?? '');
    // Most objects have none, and are spared the digest.
    if (!events?.length) return undefined;
    const topic = this.#topicOf(object, content);
    return events
      .filter(({ metadata }) => metadata.labels?.[TOPIC] === topic)
      .sort((a, b) => (isNewer(a, b) ? -1 : 1))[0];
  }

  async #create(
    kind: Kind,
    object: KubeObject,
    type: string,
    content: EventMessage,
    suffix: string,
    topic?: string,
  ): Promise<void> {
    const { component, clock } = this.#sink;
    const { name, namespace, uid } = object.metadata;
    const now = timestamp(clock.now());
    const event: Event = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[^a-z0-9]+$/, '')}.${suffix}`,
        namespace: namespace ?? 'default',
        labels: topic ? { [TOPIC]: topic } : undefined,
      },
      involvedObject: { apiVersion: apiVersionOf(kind), kind: kind.kind, name, namespace, uid },
      type,
      reason: content.reason,
      message: clip(content.message),
      source: { component },
      reportingComponent: component,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    await this.#write.create(Event, event).catch(() => undefined);
  }
}

function clip(message: string): string {
  return Array.from(message.slice(0, 2 * MAX_MESSAGE))
    .slice(0, MAX_MESSAGE)
    .join('');
}

function digest(...parts: (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 20);
}
