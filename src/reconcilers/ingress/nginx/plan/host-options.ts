import { InputError, keyOf, sameData } from '../../../../streams/index.ts';
import type { Globals } from '../model/globals.ts';
import { layered, noLessSecure } from '../model/layers.ts';
import type { Options, RouteOptions } from '../model/options.ts';
import type { HostEntry } from './host-entries.ts';
import { namespaceOf } from './ownership.ts';

/** What is settled in the handshake, before there is a path. */
export type HostTlsOptions = Pick<RouteOptions, 'clientCertificate' | 'ciphers' | 'prefersServerCiphers'>;
type HostTls = HostTlsOptions & { readonly sourceId?: string };

const optionsOf = (entry: HostEntry | undefined): Options | undefined => entry?.active?.config.options;

/** Puts together the layers of options for the Ingresses of one host. */
export class HostOptions {
  readonly #globals: Globals;
  readonly #owner: string | undefined;
  /** By namespace: the oldest Ingress with a server snippet. */
  readonly #snippets = new Map<string, HostEntry>();
  readonly #givers: Partial<Record<keyof HostTlsOptions, HostEntry>> = {};

  /** `served` are oldest first. */
  constructor(globals: Globals, owner: string | undefined, served: readonly HostEntry[]) {
    this.#globals = globals;
    this.#owner = owner;
    for (const entry of served) {
      const options = optionsOf(entry);
      if (options?.host) this.#snippets.getOrInsert(namespaceOf(entry), entry);
      if (namespaceOf(entry) !== owner) continue;
      for (const field of ['clientCertificate', 'ciphers', 'prefersServerCiphers'] as const)
        if (options?.[field] !== undefined) this.#givers[field] ??= entry;
    }
  }

  get tls(): HostTls {
    const { clientCertificate, ciphers, prefersServerCiphers } = this.#givers;
    return {
      clientCertificate: optionsOf(clientCertificate)?.clientCertificate,
      sourceId: (clientCertificate ?? ciphers)?.active?.config.fingerprint,
      ciphers: optionsOf(ciphers)?.ciphers,
      prefersServerCiphers: optionsOf(prefersServerCiphers)?.prefersServerCiphers,
    };
  }

  /** For a request that no route takes. It is redirected to HTTPS as those of `first` are. */
  unmatched(first: HostEntry | undefined): RouteOptions {
    const base = layered(this.#globals.options, optionsOf(this.#snippets.get(this.#owner ?? ''))?.host);
    const { sslRedirect, forceSslRedirect, redirectToHttps, redirectStatus, ...rest } = layered(
      base,
      optionsOf(first),
    );
    const { hsts, hstsMaxAgeSeconds, hstsIncludesSubdomains } = rest;
    return {
      ...base,
      sslRedirect,
      forceSslRedirect,
      redirectToHttps,
      redirectStatus,
      hsts,
      hstsMaxAgeSeconds,
      hstsIncludesSubdomains,
    };
  }

  /** With `isAlone`, nothing comes from its neighbours, which is what an ACME challenge needs. */
  of(entry: HostEntry, master: HostEntry | undefined, isAlone = false): RouteOptions {
    const own = optionsOf(entry);
    const { options: defaults } = this.#globals;
    const givers = new Set([!isAlone && this.#snippets.get(namespaceOf(entry)), master, entry]);
    const host = givers
      .values()
      .reduce(
        (base, giver) => (giver ? layered(base, optionsOf(giver)?.host) : base),
        own?.skipsGlobalAuth ? { ...defaults, auth: undefined } : defaults,
      );
    const inherited = layered(host, optionsOf(master));
    // A minion may override what it inherits, but cannot turn off redirects to HTTPS or weaken HSTS.
    const options = master ? noLessSecure(layered(inherited, own), inherited) : layered(inherited, own);
    const { clientCertificate } = this.tls;
    return isAlone || !clientCertificate
      ? options
      : { ...options, clientCertificate: options.clientCertificate ?? clientCertificate };
  }

  /** Why the host's handshake cannot give an Ingress what it asks for. */
  conflictOf(entry: HostEntry): InputError | undefined {
    const handshake = ({ clientCertificate: each }: HostTlsOptions): unknown =>
      each && [each.secret, each.mode ?? 'on', each.depth ?? 1];
    const own = optionsOf(entry) ?? {};
    const refusal = (what: string, giver: HostEntry | undefined): InputError =>
      new InputError(
        `A host has one ${what}, which ${giver ? `${keyOf(giver.ingress)} gives` : `only namespace ${this.#owner} may give`}`,
        { reason: 'Rejected' },
      );
    if (own.clientCertificate && !sameData(handshake(own), handshake(this.tls)))
      return refusal('check of client certificates', this.#givers.clientCertificate);
    return own.ciphers && own.ciphers !== this.tls.ciphers
      ? refusal('list of ciphers', this.#givers.ciphers)
      : undefined;
  }
}
