import {
  asError,
  gone,
  hasCode,
  isDeleting,
  isTransient,
  keyFor,
  keyOf,
  timestamp,
  unlessNotFound,
  type Collection,
  type Context,
  type OnDemand,
  type Reconcile,
} from '../../streams/index.ts';
import { rememberingRender } from './content/render.ts';
import { departuresFrom, type Resources } from './departures.ts';
import { AzureKeyVaultSecret } from './kind.ts';
import { offerOf, type Offer } from './offer.ts';
import { KINDS, outputFromKey, outputsOf, type Output, type OutputName, type Slot } from './output.ts';
import { planOutput, type Verdict } from './plan.ts';
import { recordOf } from './record.ts';
import type { Vaults } from './vault/vaults.ts';

export interface Inputs extends Resources {
  readonly permitted: Collection<AzureKeyVaultSecret>;
  readonly outputs: Readonly<Record<Slot, OnDemand<Output>>>;
  readonly vaults: Vaults;
}

/** Brings one output up to date. It never waits for a vault, so a slow one holds up no other output. */
export function syncOutput(inputs: Inputs): Reconcile {
  const render = rememberingRender();
  return async (key, context) => {
    const { read } = context;
    const name = outputFromKey(key);
    const current = await read.get(inputs.outputs[name.slot], keyFor(name));
    const [selected, permitted] = await Promise.all([
      read.untracked(inputs.selected),
      read.untracked(inputs.permitted),
    ]);
    const resources = selected.lookup(outputsOf, key).filter((resource) => !isDeleting(resource));
    const offers = resources.map((resource) =>
      offerOf(resource, name.slot, permitted.get(keyOf(resource)) === resource, inputs.vaults, render),
    );
    if (!offers.every((offer) => offer !== undefined)) return;
    // Which keys are whose cannot be told yet, and a takeover should take one write.
    if (offers.length > 0 && !offers.some(isHeard) && !recordOf(current)) return;

    const present = new Set(resources.map(({ metadata }) => metadata.name));
    const departures = await departuresFrom(current, name, present, inputs, context);
    if (!departures) return;
    for (const resource of departures.dropped) await showStatus(resource, name, undefined, context);

    const { next, verdicts } = planOutput({ name, current, sources: offers, ...departures });
    const verdictOn = ({ resource }: Offer): Verdict => verdicts.get(resource.metadata.name) ?? {};
    try {
      await writeOutput(name.slot, current, next, context);
    } catch (error) {
      const refusal = { reason: 'ErrOutput', message: asError(error).message };
      const changing = offers.filter((offer) => verdictOn(offer).change);
      if (!isTransient(error) && !hasCode(error, 404))
        for (const offer of changing.length > 0 ? changing : offers)
          await tell(offer, name, { refusal }, context);
      throw error;
    }
    // Events first: a retry can mend status, but would no longer see the change.
    for (const offer of offers) await tell(offer, name, verdictOn(offer), context);
    for (const offer of offers.filter(isHeard))
      await showStatus(offer.resource, name, verdictOn(offer).hash, context);
    return offers.length + departures.paused.size === 0 ? gone() : undefined;
  };
}

function isHeard({ content, problem }: Offer): boolean {
  return content !== undefined || problem !== undefined;
}

async function writeOutput(
  slot: Slot,
  current: Output | undefined,
  next: Output | undefined,
  { write }: Context,
): Promise<void> {
  if (current && next) await write.update(KINDS[slot], current, next);
  else if (current) await write.delete(KINDS[slot], current);
  else if (next) await write.create(KINDS[slot], next);
}

async function tell(
  offer: Offer,
  { slot, name }: OutputName,
  { change, refusal }: Verdict,
  { events }: Context,
): Promise<void> {
  const { resource, content, problem, isEcho, path } = offer;
  const output = `${KINDS[slot].kind} ${name}`;
  if (change && !(change === 'rotated' && isEcho && resource.status?.secretHash)) {
    const reason = change === 'created' ? 'Created' : 'Updated';
    const message = `${reason} ${output} from ${path}, version ${content?.version}`;
    await events.happened(AzureKeyVaultSecret, resource, { reason, message });
  }
  const failure = refusal ?? (isEcho ? undefined : problem);
  if (failure) await events.failing(AzureKeyVaultSecret, resource, { ...failure, topic: slot });
  else if (content && !problem)
    await events.recovered(AzureKeyVaultSecret, resource, {
      reason: 'Recovered',
      message: `${output} is in sync`,
      topic: slot,
    });
}

async function showStatus(
  resource: AzureKeyVaultSecret,
  { slot, name }: OutputName,
  hash: string | undefined,
  { write, clock }: Context,
): Promise<void> {
  const { status = {} } = resource;
  const shown = { [`${slot}Name`]: hash && name, [`${slot}Hash`]: hash };
  if (status[`${slot}Name`] === (hash && name) && status[`${slot}Hash`] === hash) return;
  const lastAzureUpdate = hash ? timestamp(clock.now()) : status.lastAzureUpdate;
  // Unconditional, because a resource's two outputs each write their own fields.
  await write
    .updateStatus(
      AzureKeyVaultSecret,
      resource,
      { ...status, ...shown, lastAzureUpdate },
      { unconditional: true },
    )
    .catch(unlessNotFound);
}
