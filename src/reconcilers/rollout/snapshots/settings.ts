import { combineLatest, map, type Observable } from 'rxjs';
import * as z from 'zod';
import { namespaceNameSchema, type Kind, type Runtime } from '../../../streams/index.ts';

const KINDS = '[A-Z][A-Za-z0-9]*(,[A-Z][A-Za-z0-9]*)*';
const apiSchema = z
  .string()
  .regex(
    new RegExp(`^(v1/${KINDS}|[a-z0-9.-]+(/v[0-9][a-z0-9]*(/${KINDS})?)?)$`),
    'must be GROUP, GROUP/VERSION, GROUP/VERSION/KINDS or v1/KINDS, such as v1/Secret,ConfigMap',
  );

/** What may enter a snapshot: the flags of KubeFleet's hub, for each section that takes snapshots. */
export const snapshotFields = {
  skippedPropagatingAPIs: z
    .array(apiSchema)
    .optional()
    .describe(
      'APIs that snapshots leave out, such as `v1/Secret`, `batch` or `apps/v1/Deployment,DaemonSet`. An empty list says that a KubeFleet hub skipped none.',
    ),
  allowedPropagatingAPIs: z
    .array(apiSchema)
    .optional()
    .describe('If set, snapshots hold only these APIs, less the skipped ones.'),
  skippedPropagatingNamespaces: z
    .array(namespaceNameSchema)
    .default([])
    .describe('Namespaces from which nothing can be placed.'),
};

export type SnapshotSettings = z.output<z.ZodObject<typeof snapshotFields>>;

/** A section's own lists, and those of the other section that takes snapshots, so that a skip in one holds for both. */
export function snapshotSettings(
  { settings$, settingsOf }: Pick<Runtime<SnapshotSettings>, 'settings$' | 'settingsOf'>,
  otherSection: string,
): Observable<SnapshotSettings> {
  return combineLatest([
    settings$,
    settingsOf(otherSection) as Observable<SnapshotSettings | undefined>,
  ]).pipe(
    map(([own, other]) => {
      const skips = [own.skippedPropagatingAPIs, other?.skippedPropagatingAPIs].filter(
        (list) => list !== undefined,
      );
      return {
        skippedPropagatingAPIs: skips.length > 0 ? skips.flat() : undefined,
        allowedPropagatingAPIs: own.allowedPropagatingAPIs ?? other?.allowedPropagatingAPIs,
        skippedPropagatingNamespaces: [
          ...own.skippedPropagatingNamespaces,
          ...(other?.skippedPropagatingNamespaces ?? []),
        ],
      };
    }),
  );
}

interface ApiPattern {
  readonly group: string;
  readonly version?: string;
  readonly kinds?: readonly string[];
}

function patternOf(text: string): ApiPattern {
  const [group = '', version, kinds] = (/^v1(\/|$)/.test(text) ? `/${text}` : text).split('/');
  return { group, version, kinds: kinds?.split(',') };
}

/** The setting that keeps a kind out of snapshots. */
export function settingAgainst(
  { skippedPropagatingAPIs: skipped, allowedPropagatingAPIs: allowed }: SnapshotSettings,
  { group, version, kind }: Pick<Kind, 'group' | 'version' | 'kind'>,
): string | undefined {
  const names = (pattern: ApiPattern): boolean =>
    pattern.group === group && (pattern.kinds?.includes(kind) ?? true);
  // Every version serves the same objects, so a skip of one version skips them all.
  if (skipped?.map(patternOf).some(names)) return 'skippedPropagatingAPIs';
  const isAllowed = allowed
    ?.map(patternOf)
    .some((each) => names(each) && (each.version ?? version) === version);
  return isAllowed === false ? 'allowedPropagatingAPIs' : undefined;
}

/** Whether the settings keep every kind of a group out, so that it need not be discovered. */
export function excludesGroup(settings: SnapshotSettings, name: string): boolean {
  return (
    settings.skippedPropagatingAPIs?.map(patternOf).some(({ group, kinds }) => group === name && !kinds) ||
    settings.allowedPropagatingAPIs?.map(patternOf).every(({ group }) => group !== name) ||
    false
  );
}
