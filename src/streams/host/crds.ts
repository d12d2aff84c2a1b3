import { filter, firstValueFrom, mergeMap, of, retry, timeout, throwError } from 'rxjs';
import { CustomResourceDefinition } from '../objects/builtin-kinds.ts';
import { crdOf } from '../crd/crd.ts';
import { clientConfigFor, conversionPath } from '../webhooks/registration.ts';
import type { Cluster } from '../watch/cluster.ts';
import { crdFamilies, type Program } from './program.ts';

const CREATED_BY = 'kube-weir.dev/created-by';
const ESTABLISH_MS = 30_000;

/** Where the program will run. */
export interface CrdOptions {
  /** That of the Service for conversion webhooks. Default: `NAME-system`. */
  readonly namespace?: string;
  /** It is confined to that namespace, so its config resource has one. */
  readonly isNamespaced?: boolean;
}

/** The CRDs of the named families, or of all, marked as this program's own. */
export function crdsOf(
  program: Program,
  names?: readonly string[],
  { namespace = `${program.name}-system`, isNamespaced }: CrdOptions = {},
): CustomResourceDefinition[] {
  const known = crdFamilies(program, isNamespaced);
  const families = names ?? [...known.keys()];
  const kinds = families.flatMap((family) => {
    const members = known.get(family) ?? known.get(family.toLowerCase());
    if (!members)
      throw new Error(
        `there is no family of CRDs called ${family}: choose from ${[...known.keys()].join(', ')}`,
      );
    return members;
  });
  return [...new Set(kinds)]
    .map((kind) => crdOf(kind, clientConfigFor({ name: program.name, namespace }, conversionPath(kind))))
    .map((crd) => ({ ...crd, metadata: { ...crd.metadata, annotations: { [CREATED_BY]: program.name } } }));
}

export type Installed = 'created' | 'updated' | 'unchanged' | 'kept, because something else installed it';

/** Creates a CRD, or updates one that the same program created, and waits until it is served. It never drops a version that is served or stored. */
export async function installCrd(cluster: Cluster, crd: CustomResourceDefinition): Promise<Installed> {
  const kind = CustomResourceDefinition;
  const { name, annotations } = crd.metadata;
  const before = await firstValueFrom(cluster.get(kind, { name }));
  if (before && before.metadata.annotations?.[CREATED_BY] !== annotations?.[CREATED_BY])
    return 'kept, because something else installed it';
  const kept = new Set(crd.spec.versions.map((version) => version.name));
  const inUse = new Set([
    ...(before?.spec.versions ?? []).flatMap((version) => (version.served ? version.name : [])),
    ...(before?.status?.storedVersions ?? []),
  ]);
  const dropped = [...inUse.difference(kept)].join(', ');
  if (dropped) {
    throw new Error(
      `${name} would lose ${dropped}, which is served or stored: keep it with withVersion or alsoServed, or first rewrite its objects, take it out of status.storedVersions and stop serving it`,
    );
  }

  // Either request fails if someone else got there since the read.
  // A conversion webhook that is in place keeps its address and its CA bundle.
  const patch = {
    metadata: { resourceVersion: before?.metadata.resourceVersion },
    spec: {
      ...crd.spec,
      conversion:
        crd.spec.conversion && before?.spec.conversion?.webhook ? undefined : (crd.spec.conversion ?? null),
    },
  };
  const after = await firstValueFrom(
    cluster.send(before ? { verb: 'patch', kind, name, body: patch } : { verb: 'create', kind, body: crd }),
  );
  await firstValueFrom(
    cluster
      .watch(kind, { name })
      .object$(name)
      .pipe(
        filter(
          (live) =>
            live?.status?.conditions?.some(
              ({ type, status }) => type === 'Established' && status === 'True',
            ) === true,
        ),
        timeout({
          first: ESTABLISH_MS,
          with: () =>
            throwError(() => new Error(`${name} is not being served: see kubectl describe crd ${name}`)),
        }),
      ),
  );
  return !before
    ? 'created'
    : after.metadata.generation === before.metadata.generation
      ? 'unchanged'
      : 'updated';
}

/**
 * Gives up this command's claim to a CRD's spec. A chart may hold the same CRD, and its server-side apply would
 * otherwise fail with a conflict.
 */
export async function releaseCrd({ api }: Cluster, name: string, manager: string): Promise<void> {
  const kind = CustomResourceDefinition;
  const release$ = api.request<Managed>({ verb: 'get', kind, name }).pipe(
    mergeMap(({ metadata: { managedFields = [] } }) => {
      const position = managedFields.findIndex(
        (entry) => entry.manager === manager && entry.fieldsV1?.['f:spec'],
      );
      if (position < 0) return of(undefined);
      const entry = `/metadata/managedFields/${position}`;
      const body = [
        { op: 'test', path: `${entry}/manager`, value: manager },
        { op: 'remove', path: `${entry}/fieldsV1/f:spec` },
      ];
      return api.request({ verb: 'patch', patchType: 'json', kind, name, body });
    }),
    // The server writes the CRD's status just after an update, which reorders the entries.
    retry({ count: 5, delay: 100 }),
  );
  await firstValueFrom(release$);
}

interface Managed {
  readonly metadata: {
    readonly managedFields?: readonly {
      readonly manager?: string;
      readonly fieldsV1?: Record<string, unknown>;
    }[];
  };
}
