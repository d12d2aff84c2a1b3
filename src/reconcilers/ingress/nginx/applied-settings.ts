import { combineLatest, filter, map, merge, of, scan, shareReplay, switchMap, type Observable } from 'rxjs';
import * as z from 'zod';
import {
  distinctMap,
  IngressClass,
  parseStored,
  watchNamespaces,
  type Cluster,
} from '../../../streams/index.ts';
import { recordIn, recordKey, type Records } from '../groups/index.ts';
import { decideSettings, type Applied, type Decision } from './plan/applied.ts';
import { settingsSchema, type Settings } from './settings.ts';

export const SETTINGS_RECORD = 'settings';

/** Durations are stored as they are after parsing, in milliseconds. */
const storedSchema = z.object({
  settings: settingsSchema.extend({ debounce: z.number(), maxWait: z.number() }),
  classes: z.array(z.string()),
  dialect: z.literal('ingress-nginx').optional(),
});

/** Decides which settings to use. A new replica starts from the record, and so serves what the others do. */
export function watchDecision(
  cluster: Cluster,
  settings$: Observable<Settings>,
  records: Records,
): Observable<Decision> {
  const key = recordKey(records, SETTINGS_RECORD);
  const unreadable$ = records.leases.state$.pipe(
    filter(({ view, problem }) => !view && !!problem),
    map(() => undefined),
  );
  const stored$ = merge(records.leases.object$(key), unreadable$).pipe(
    distinctMap(recordIn),
    map((text): Applied | undefined => parseStored(storedSchema, text)),
  );
  const wanted$ = settings$.pipe(
    switchMap((settings) => {
      const names = settings.namespaces;
      const existing$ = names
        ? watchNamespaces(cluster).current$.pipe(
            distinctMap((view) => names.filter((name) => view.get(name))),
          )
        : of([]);
      return existing$.pipe(map((existing: readonly string[]) => ({ settings, existing })));
    }),
  );
  return combineLatest([wanted$, cluster.watch(IngressClass).current$, stored$]).pipe(
    scan(
      (last: Decision, [{ settings, existing }, classes, stored]) =>
        decideSettings(
          settings,
          [...classes.values()],
          (name) => existing.includes(name),
          last.applied ?? stored,
        ),
      { problems: [] },
    ),
    distinctMap((decision) => decision),
    shareReplay({ bufferSize: 1, refCount: true }),
  );
}
