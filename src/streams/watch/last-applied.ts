import { hash } from 'node:crypto';
import { deepFreeze, sameData } from '../objects/json.ts';
import { stringifyJson } from '../objects/large-integers.ts';
import { managedFieldsOf, withoutBookkeeping, type KubeObject } from '../objects/object.ts';

/** One server-side apply, without its content. */
export interface AppliedBody {
  readonly fieldManager: string;
  readonly digest: string;
  /** Then a change of status counts as a change. */
  readonly hasStatus: boolean;
}

export function appliedBody(body: KubeObject, fieldManager: string): AppliedBody {
  return { fieldManager, digest: digestOf(body), hasStatus: 'status' in body && body.status !== undefined };
}

interface Entry {
  /** Whole and current, as a skipped apply returns it. */
  object: KubeObject;
  /** Who owns which field, which decides what an apply removes. */
  readonly ownership: string;
  readonly bodies: Map<string, AppliedBody>;
}

/** The applies that would change nothing if sent again, because one watch has seen no edit of the object since. */
export class LastApplied {
  readonly #entries = new Map<string, Entry>();

  /** `answer` is the server's, with its `managedFields`. */
  remember(key: string, answer: KubeObject, body: AppliedBody): void {
    this.observe(key, answer);
    const create = (): Entry => ({
      object: deepFreeze(withoutBookkeeping(answer)),
      ownership: ownershipOf(answer),
      bodies: new Map(),
    });
    this.#entries.getOrInsertComputed(key, create).bodies.set(body.fieldManager, body);
  }

  /** Takes a later state of an object: whole and with its `managedFields`, or undefined if that is not known. */
  observe(key: string, received: KubeObject | undefined): void {
    const entry = this.#entries.get(key);
    if (!entry || entry.object.metadata.resourceVersion === received?.metadata.resourceVersion) return;
    const object = received && withoutBookkeeping(received);
    if (
      !object ||
      ownershipOf(received) !== entry.ownership ||
      !sameData(statusAside(entry.object), statusAside(object))
    )
      return void this.#entries.delete(key);
    entry.object = deepFreeze(object);
    for (const { fieldManager, hasStatus } of entry.bodies.values())
      if (hasStatus) entry.bodies.delete(fieldManager);
  }

  /** The object, if this body was its manager's last apply. */
  resultOf(key: string, { fieldManager, digest }: AppliedBody): KubeObject | undefined {
    const entry = this.#entries.get(key);
    return entry?.bodies.get(fieldManager)?.digest === digest ? entry.object : undefined;
  }

  clear(): void {
    this.#entries.clear();
  }
}

function statusAside(object: KubeObject): unknown {
  return { ...object, status: undefined, metadata: { ...object.metadata, resourceVersion: undefined } };
}

function ownershipOf(object: KubeObject): string {
  return digestOf(managedFieldsOf(object).filter(({ subresource }) => subresource !== 'status'));
}

function digestOf(value: unknown): string {
  return hash('sha256', stringifyJson(value), 'base64');
}
