import type { Canary, Header } from '../model/options.ts';
import type { HostTlsOptions } from '../plan/host-options.ts';
import type { Route, Spelling } from '../plan/route-table.ts';
import type { Backend, Subrequest, Target } from '../plan/targets.ts';
import type { ConfigFile } from './syntax.ts';
import type { Upstream } from './upstreams.ts';

// A host's plan, with what its Services, Secrets and ConfigMaps hold.

/** What verifies the other side of a TLS connection. */
export interface Trust {
  readonly authorities: ConfigFile;
  readonly revocations?: ConfigFile;
}

export interface Connection {
  /** Absent: the Service does not exist, or has no such port. */
  readonly upstream?: Upstream;
  readonly clientCertificate?: ConfigFile;
  readonly trust?: Trust;
}

export type ResolvedBackend = Backend & Connection;
export type ResolvedSubrequest = Subrequest & Connection;

export interface ResolvedTarget extends Target, Connection {
  readonly users?: ConfigFile;
  readonly fastcgiParameters?: readonly Header[];
  readonly canary?: ResolvedBackend & { readonly rule: Canary };
  readonly errors?: ResolvedBackend;
  readonly auth?: ResolvedSubrequest;
  readonly mirror?: ResolvedSubrequest;
}

export interface ResolvedRoute extends Route {
  readonly sourceId: string;
  readonly target?: ResolvedTarget;
  readonly spellings?: readonly (Spelling & { readonly target?: ResolvedTarget })[];
}

export interface ResolvedHost {
  readonly host: string;
  /** Whether its Ingress asks for TLS. With no certificate, the handshake is then refused. */
  readonly hasTls: boolean;
  readonly certificate?: ConfigFile;
  readonly tls: HostTlsOptions & { readonly trust?: Trust; readonly sourceId?: string };
  readonly routes: readonly ResolvedRoute[];
  readonly unmatched: ResolvedTarget;
}
