import {
  asError,
  gone,
  hasCode,
  InputError,
  isDeleting,
  isTransient,
  keyOf,
  Namespace,
  requeueAfter,
  timestamp,
  unlessNotFound,
  type Collection,
  type Context,
  type KubeObject,
  type Reconcile,
} from '../../streams/index.ts';
import { cachingRender } from './content/render.ts';
import { readFormerSources, type Resources } from './former-sources.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import type { OutputCache } from './output-cache.ts';
import { byOutput, KINDS, outputFromKey, type Output, type OutputName } from './output.ts';
import { planOutput, type SourceResult } from './plan.ts';
import { recordOf, type ManagedKeys } from './record.ts';
import { ACCESS_DENIED, readSource, type Source } from './source.ts';
import type { PollResult } from './vault/polled-object.ts';

const CACHE_LAG_MS = 5000;

export interface Inputs extends Resources {
  readonly permitted: Collection<AzureKeyVaultSecret>;
  readonly namespaces: Collection<KubeObject>;
  readonly outputs: OutputCache;
  readonly vaultObjects: Collection<PollResult>;
}

/** Brings one output up to date. It never waits for a vault, so a slow one holds up no other output. */
export function syncOutput(inputs: Inputs): Reconcile {
  const render = cachingRender();
  return async (key, context) => {
    const { read, live, write } = context;
    const name = outputFromKey(key);
    const current = await inputs.outputs.get(name, context);
    const [selected, permitted] = [read.input(inputs.selected), read.input(inputs.permitted)];
    const resources = selected.lookup(byOutput, key).filter((resource) => !isDeleting(resource));
    const sources = await Promise.all(
      resources.map((resource) => {
        const isPermitted = permitted.get(keyOf(resource)) === resource;
        return readSource(
          resource,
          name.field,
          isPermitted,
          (pollKey) => read.get(inputs.vaultObjects, pollKey),
          render,
        );
      }),
    );
    if (!sources.every((source) => source !== undefined)) return;
    // Until a source has been read, its keys cannot be told from foreign ones, and a takeover would write twice.
    if (sources.length > 0 && sources.every(isUnread) && !recordOf(current)) {
      for (const source of sources) await emitEvents(source, name, {}, context);
      return;
    }

    const sourceUids = new Map(resources.map(({ metadata }) => [metadata.name, metadata.uid]));
    const former = await readFormerSources(current, name, sourceUids, inputs, context);
    // The caches usually wake the output as they catch up, but a list skips a resource that has come and gone.
    if (!former) return requeueAfter(CACHE_LAG_MS);
    for (const resource of former.withoutOutput) await writeStatus(resource, name, undefined, context);
    for (const managed of former.unexplained)
      if (current) await reportKeptKeys(current, name, managed, context);

    const namespace =
      read.input(inputs.namespaces).get(name.namespace) ??
      (await live.get(Namespace, { name: name.namespace }));
    const { next, results } = planOutput({ name, namespace, current, sources, ...former });
    const resultOf = ({ resource }: Source): SourceResult => results.get(resource.metadata.name) ?? {};
    try {
      const kind = KINDS[name.field];
      if (next) {
        const written = await (current ? write.update(kind, current, next) : write.create(kind, next));
        if (!write.isDryRun) inputs.outputs.set(name.field, written, context);
      } else if (current) await write.delete(kind, current);
    } catch (thrown) {
      const error = new InputError(asError(thrown).message, { reason: 'ErrOutput' });
      const changing = sources.filter((source) => resultOf(source).change);
      if (!isTransient(thrown) && !hasCode(thrown, 404))
        for (const source of changing.length > 0 ? changing : sources)
          await emitEvents(source, name, { error }, context);
      throw thrown;
    }
    // Events come first, because a retry can still write the status but no longer sees the change.
    for (const source of sources) await emitEvents(source, name, resultOf(source), context);
    for (const source of sources)
      if (!isPending(source)) await writeStatus(source.resource, name, resultOf(source).hash, context);
    if (sources.length + former.paused.size > 0) return;
    inputs.outputs.delete(name, context);
    return gone();
  };
}

function isPending({ content, error }: Source): boolean {
  return !content && !error;
}

function isUnread(source: Source): boolean {
  return isPending(source) || source.error?.reason === ACCESS_DENIED;
}

/** On the output, because the resource is gone. It comes before the write, after which no record names the resource. */
function reportKeptKeys(
  output: Output,
  { field }: OutputName,
  { name, uid, keys }: ManagedKeys,
  { events }: Context,
): Promise<void> {
  const message = `Weir did not see how AzureKeyVaultSecret ${name} was deleted, so its keys stay. Remove those that are not needed: ${keys.join(', ')}`;
  return events.failing(KINDS[field], output, { topic: uid, reason: 'KeysKept', message });
}

async function emitEvents(
  { resource, content, error, isReportedBySecret, path }: Source,
  { field: topic, name }: OutputName,
  { change, error: outputError }: SourceResult,
  { events }: Context,
): Promise<void> {
  const output = `${KINDS[topic].kind} ${name}`;
  if (change && !(change === 'rotated' && isReportedBySecret && resource.status?.secretHash)) {
    const reason = change === 'created' ? 'Created' : 'Updated';
    const message = `${reason} ${output} from ${path}, version ${content?.version}`;
    await events.happened(AzureKeyVaultSecret, resource, { reason, message });
  }
  const failure = outputError ?? (isReportedBySecret ? undefined : error);
  if (failure) {
    const { reason = 'ErrInvalidSpec', message } = failure;
    await events.failing(AzureKeyVaultSecret, resource, { reason, message, topic });
  } else if (content && !error) {
    const message = `${output} is in sync`;
    await events.recovered(AzureKeyVaultSecret, resource, { reason: 'Recovered', message, topic });
  }
}

async function writeStatus(
  resource: AzureKeyVaultSecret,
  { field, name }: OutputName,
  hash: string | undefined,
  { write, clock }: Context,
): Promise<void> {
  const { status = {} } = resource;
  if (status[`${field}Name`] === (hash && name) && status[`${field}Hash`] === hash) return;
  const lastAzureUpdate = hash ? timestamp(clock.now()) : status.lastAzureUpdate;
  const next = { ...status, [`${field}Name`]: hash && name, [`${field}Hash`]: hash, lastAzureUpdate };
  // Unconditional, because a resource's two outputs each write their own fields.
  await write
    .updateStatus(AzureKeyVaultSecret, resource, next, { unconditional: true })
    .catch(unlessNotFound);
}
