import { keyFor, keyOf, type Collection, type Context, type KubeObject } from '../../streams/index.ts';
import { KINDS, type Output, type OutputField, type OutputName } from './output.ts';

/**
 * The outputs' data, kept beside their watched metadata until that changes. `watchOnDemand` holds a subscription for
 * each object, which takes several times the memory of a small Secret.
 */
export class OutputCache {
  readonly #watched: Readonly<Record<OutputField, Collection<KubeObject>>>;
  readonly #bodies = new WeakMap<KubeObject, Omit<Output, 'metadata'>>();

  /** Each watch is of metadata alone, and must be among the queue's inputs. */
  constructor(watched: Readonly<Record<OutputField, Collection<KubeObject>>>) {
    this.#watched = watched;
  }

  /** A tracked read. It asks the server only for a version that it has not seen whole. */
  async get({ field, namespace, name }: OutputName, context: Context): Promise<Output | undefined> {
    const watched = await context.read.get(this.#watched[field], keyFor({ namespace, name }));
    if (!watched) return undefined;
    const body = this.#bodies.get(watched);
    if (body) return { ...body, metadata: watched.metadata };
    const output = await context.live.get(KINDS[field], { namespace, name });
    if (output) this.set(field, output, context);
    return output;
  }

  /** Takes an output as the server has just returned it. */
  set(field: OutputField, output: Output, { read }: Context): void {
    const watched = read.input(this.#watched[field]).get(keyOf(output));
    const { metadata, type, data, binaryData } = output;
    if (watched && watched.metadata.resourceVersion === metadata.resourceVersion)
      this.#bodies.set(watched, { type, data, binaryData });
  }

  /** For an output that no resource names, whose values should not stay in memory. */
  delete(name: OutputName, { read }: Context): void {
    const watched = read.input(this.#watched[name.field]).get(keyFor(name));
    if (watched) this.#bodies.delete(watched);
  }
}
