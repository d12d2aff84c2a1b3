import { Ingress, InputError, type Events } from '../../../streams/index.ts';

/** One string for each protection that an Ingress asks for, such as authentication or TLS: `annotation=value`. */
export type Guards = readonly string[];

/** What a provider built from a valid version of an Ingress, and the guards that this version asked for. */
export interface ValidConfig<Config> {
  readonly config: Config;
  readonly guards: Guards;
}

/**
 * How an Ingress is to be served. With an `error`, `active` is its last valid config, if that may stay. Any other
 * path that it asks for must then answer 503, so that no request falls through to another route.
 */
export interface Admission<Config> {
  readonly ingress: Ingress;
  readonly error?: InputError;
  readonly active?: ValidConfig<Config>;
}

export function isNoLessProtected(had: Guards, asked: Guards): boolean {
  return asked.every((guard) => had.includes(guard));
}

/** An invalid Ingress keeps its last valid config, unless that lacks a guard which it now asks for. */
export function admit<Config>(
  ingress: Ingress,
  guards: Guards,
  config: Config | InputError,
  last: ValidConfig<Config> | undefined,
): Admission<Config> {
  if (!(config instanceof InputError)) return { ingress, active: { config, guards } };
  return {
    ingress,
    error: config,
    active: last && isNoLessProtected(last.guards, guards) ? last : undefined,
  };
}

/** Emits one Warning while an Ingress is refused, and one Normal Event when that ends. */
export function emitAdmissionEvent(
  events: Events,
  { ingress, refusal }: { readonly ingress: Ingress; readonly refusal?: string },
  reasons: { readonly refused: string; readonly accepted: string; readonly topic?: string },
): Promise<void> {
  const { refused, accepted, topic } = reasons;
  const message = refusal ?? 'The Ingress is served as written';
  return refusal === undefined
    ? events.recovered(Ingress, ingress, { topic, reason: accepted, message })
    : events.failing(Ingress, ingress, { topic, reason: refused, message });
}
