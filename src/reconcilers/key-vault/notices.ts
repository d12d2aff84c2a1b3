import {
  auditTime,
  combineLatest,
  ignoreElements,
  map,
  merge,
  of,
  startWith,
  switchMap,
  type Observable,
} from 'rxjs';
import {
  distinctMap,
  localCollection,
  type Collection,
  type Notice,
  type Runtime,
} from '../../streams/index.ts';
import { narrowestRules } from './access.ts';
import type { AzureKeyVaultSecret } from './kind.ts';
import type { Settings } from './settings.ts';
import { objectFromKey, pathOf } from './vault/api.ts';
import type { PollResult } from './vault/polled-object.ts';

/** Each notice goes over a whole collection, so a burst of changes is taken together. */
const BURST_MS = 250;
const MAX_LINES = 10;

/** For the config's status: the access rules that are missing, and in a dry run whether each vault can be read. */
export function watchNotices(
  runtime: Runtime<Settings>,
  denied: Collection<AzureKeyVaultSecret>,
  vaultObjects: Collection<PollResult>,
): Observable<Notice[]> {
  const rules$ = denied.current$.pipe(
    auditTime(BURST_MS),
    distinctMap((view) => narrowestRules(view.values())),
  );
  const reads$ = vaultObjects.current$.pipe(
    auditTime(BURST_MS),
    map((view) => readNotices(view.entries())),
  );
  return combineLatest([
    runtime.settings$,
    rules$,
    watchDryRun(runtime).pipe(switchMap((isDryRun) => (isDryRun ? reads$ : of([])))),
  ]).pipe(
    distinctMap(([{ access }, rules, reads]) => [...accessNotices(rules, access === undefined), ...reads]),
  );
}

/** Once there are rules, a denial is no problem of the config's: any tenant can cause one. */
function accessNotices(rules: readonly string[], isProblem: boolean): Notice[] {
  if (rules.length === 0) return [];
  const shown = rules.slice(0, MAX_LINES).join(', ').slice(0, 2000);
  const message = `some resources may not read their vaults: to allow it, add ${shown} to access (weir check prints every rule)`;
  return [{ message, isProblem }];
}

/** A line for each vault, those with failures first. */
function readNotices(polled: Iterable<readonly [string, PollResult]>): Notice[] {
  const byVault = Map.groupBy(polled, ([key]) => objectFromKey(key).vault);
  const notices = Array.from(byVault, ([vault, results]): Notice => {
    const read = results.filter(([, { version, error }]) => version && !error).length;
    const [key, failure] = results.find(([, { error }]) => error) ?? [];
    const why = key ? `, and cannot read ${pathOf(objectFromKey(key))}: ${failure?.error}` : '';
    return { message: `vault ${vault}: read ${read} of ${results.length} objects${why}`, isProblem: !!key };
  }).sort((a, b) => Number(b.isProblem) - Number(a.isProblem) || a.message.localeCompare(b.message));
  const rest = notices.splice(5 * MAX_LINES);
  return rest.length > 0 ? [...notices, { message: `and ${rest.length} more vaults` }] : notices;
}

/** Only a run is told of `dryRun`, and a queue runs its keys again when that changes. */
function watchDryRun({ reconcile }: Runtime<Settings>): Observable<boolean> {
  const mode = localCollection<boolean>('dry run');
  const runs$ = of({ key: 'dryRun', causes: ['the section started'] }).pipe(
    reconcile((key, { write }) => Promise.resolve(mode.edit([[key, write.isDryRun]])), { name: 'mode' }),
  );
  return merge(mode.object$('dryRun'), runs$.pipe(ignoreElements())).pipe(
    startWith(false),
    distinctMap(Boolean),
  );
}
