import type { Globals } from '../model/globals.ts';
import { ANY_HOST } from '../model/host.ts';
import type { Connection, ResolvedHost } from './resolved.ts';
import { nameFor, quote, type ConfigFile } from './syntax.ts';
import type { Upstream } from './upstreams.ts';

export interface Line {
  readonly text: string;
  /** What the line was made from, in case NGINX rejects it: an Ingress's fingerprint, or a file's name. */
  readonly sourceId?: string;
  /** What can stand in its place, if it cannot simply be left out. */
  readonly substitute?: string;
}

export interface Listeners {
  /** The arguments of `listen`. */
  readonly http: readonly string[];
  readonly https: readonly string[];
  /** The first of each stands for 80 or 443, and the others for themselves. */
  readonly httpPorts: readonly number[];
  readonly httpsPorts: readonly number[];
}

/** An upstream that has no server, so that a request passes its guards and then fails as if its Service had no endpoints. */
export const NOWHERE = 'nowhere';

/** A name as it stands in a route's label. */
export const labelPart = (name = ''): string => name.replace(/[^\w.-]/g, '_');

/** Gathers what the locations of one host refer to, each once. */
export class SiteParts {
  readonly host: ResolvedHost;
  readonly globals: Globals;
  readonly listeners: Listeners;
  /**
   * The name of the Ingress that gives all the host's routes, if one does. The locations then look it up by the
   * request's host, so that hosts which differ in nothing else have the same lines and can share a server.
   */
  readonly ingressName: string | undefined;
  /** The locations that no client can ask for. */
  readonly hidden = new Map<string, Line>();
  /** For the `http` block, where hosts share them. */
  readonly definitions = new Map<string, Line>();
  readonly upstreams = new Set<Upstream>();
  readonly files = new Map<string, ConfigFile>();
  /** Of the route that is being rendered. */
  sourceId: string | undefined;

  constructor(host: ResolvedHost, globals: Globals, listeners: Listeners) {
    this.host = host;
    this.globals = globals;
    this.listeners = listeners;
    const [name, ...others] = new Set(host.routes.map(({ entry }) => labelPart(entry.ingress.metadata.name)));
    const isOneName = host.host !== ANY_HOST && !host.host.startsWith('*');
    this.ingressName = isOneName && others.length === 0 ? name : undefined;
  }

  /** Adds a named location, and returns its name. */
  named(body: string): string {
    const name = `@${nameFor(body)}`;
    this.hidden.getOrInsert(name, { text: `location ${name} { ${body} }`, sourceId: this.sourceId });
    return name;
  }

  /** Adds a location for subrequests. NGINX merges a client's slashes, so no request and no rule can have its path. */
  internal(body: string): string {
    const path = quote(`//${nameFor(body)}`);
    this.hidden.getOrInsert(path, {
      text: `location = ${path} { internal; ${body} }`,
      sourceId: this.sourceId,
    });
    return path;
  }

  define(text: string): void {
    this.definitions.getOrInsert(text, { text, sourceId: this.sourceId });
  }

  file(file: ConfigFile): string {
    this.files.set(file.name, file);
    return file.name;
  }

  upstream({ upstream }: Connection): string {
    if (upstream) this.upstreams.add(upstream);
    return upstream?.name ?? NOWHERE;
  }
}
