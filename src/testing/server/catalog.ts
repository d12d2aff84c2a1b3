import { crdOf } from '../../streams/crd/crd.ts';
import { isCustomKind, type CustomKind } from '../../streams/crd/custom-kind.ts';
import type { OpenApiSchema } from '../../streams/crd/open-api.ts';
import * as builtins from '../../streams/objects/builtin-kinds.ts';
import { apiVersionOf, resourceOf, type Kind } from '../../streams/objects/kind.ts';
import type { UnknownObject } from '../../streams/objects/object.ts';
import { convert } from '../../streams/webhooks/conversion.ts';
import { failure, type StatusError } from './status.ts';
import { copyOf } from './storage.ts';

/** One version of a kind, as the server serves it. */
export interface Served {
  readonly kind: Kind;
  /** Absent for a built-in kind, and for another whose CRD is not known. */
  readonly schema?: OpenApiSchema;
  readonly hasStatus: boolean;
}

interface Entry {
  /** In the version that is stored. */
  readonly kind: Kind;
  readonly crd?: builtins.CustomResourceDefinition;
}

const VERBS = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];

/** The kinds that are served. One that nobody has uninstalled is served from its first use. */
export class Catalog {
  readonly #entries = new Map<string, Entry>();
  readonly #uninstalled = new Set<string>();

  constructor(kinds: readonly CustomKind[]) {
    for (const kind of [...Object.values(builtins), ...kinds]) this.install(kind);
  }

  get kinds(): Kind[] {
    return Array.from(this.#entries.values(), ({ kind }) => kind);
  }

  install(kind: Kind, crd?: builtins.CustomResourceDefinition): void {
    const resource = resourceOf(kind);
    this.#uninstalled.delete(resource);
    if (this.#entries.has(resource) && !crd) return;
    const known = crd ?? (isCustomKind(kind) ? crdOf(kind, {}) : undefined);
    this.#entries.set(resource, { kind, crd: known && copyOf(known) });
  }

  uninstall(kind: Kind): void {
    this.#uninstalled.add(resourceOf(kind));
  }

  isUninstalled(kind: Kind): boolean {
    return this.#uninstalled.has(resourceOf(kind));
  }

  /** Throws a 404 unless the kind is served in this version. */
  served(kind: Kind): Served {
    if (this.isUninstalled(kind)) throw notServed();
    this.install(kind);
    const crd = this.#entries.get(resourceOf(kind))?.crd;
    if (!crd) return { kind, hasStatus: true };
    const version = crd.spec.versions.find(({ name, served }) => served && name === kind.version);
    if (!version) throw notServed();
    const schema = version.schema?.openAPIV3Schema as OpenApiSchema | undefined;
    return { kind, schema, hasStatus: version.subresources?.status !== undefined };
  }

  /** The kind in the version that is stored. */
  stored(kind: Kind): Kind {
    return this.#entries.get(resourceOf(kind))?.kind ?? kind;
  }

  convert(object: UnknownObject, to: Kind): UnknownObject {
    const [kind, apiVersion] = [this.stored(to), apiVersionOf(to)];
    if (object.apiVersion === apiVersion) return object;
    if (!isCustomKind(kind) || !kind.versions?.length) return { ...object, apiVersion };
    return copyOf(convert(kind, copyOf(object), apiVersion));
  }

  /** A discovery document. */
  read(path: string): object {
    const kinds = this.#entries
      .values()
      .filter(({ kind }) => !this.isUninstalled(kind))
      .flatMap(
        ({ kind, crd }) => crd?.spec.versions.map(({ name }) => ({ ...kind, version: name })) ?? [kind],
      )
      .toArray();
    if (path === '/apis') {
      const groups = Array.from(
        Map.groupBy(kinds, ({ group }) => group),
        ([name, members]) => ({
          name,
          versions: Array.from(new Set(members.map(({ version }) => version)), (version) => ({ version })),
        }),
      );
      return { groups: groups.filter(({ name }) => name) };
    }
    const resources = kinds
      .filter((kind) => path === `/${kind.group ? 'apis' : 'api'}/${apiVersionOf(kind)}`)
      .map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced, verbs: VERBS }));
    if (resources.length === 0) throw notServed();
    return { resources };
  }
}

export function notServed(): StatusError {
  return failure(404, undefined, 'the server could not find the requested resource');
}
