import { map, merge, of, type Observable } from 'rxjs';
import {
  debouncePerKey,
  defineIndex,
  gone,
  wake,
  type Collection,
  type Runtime,
  type Trigger,
} from '../../../streams/index.ts';
import { ownerIn, writeOwner, writeRecord, type Records } from '../groups/index.ts';
import { SETTINGS_RECORD } from './applied-settings.ts';
import type { Applied } from './plan/applied.ts';
import { ANY_HOST } from './model/host.ts';
import type { ServedHost } from './served.ts';

/** No namespace can have this name. */
const SETTINGS_KEY = '(settings)';
const TIMING = { quietMs: 100, maxWaitMs: 1000 };

const ownersOf = ({ owner }: ServedHost): string[] => (owner ? [owner] : []);
const byOwner = defineIndex('owner', ownersOf);

/** The leader records what its NGINX serves: the settings, and each namespace's hosts. */
export function keepRecords(
  { reconcile }: Pick<Runtime<unknown>, 'reconcile'>,
  records: Records,
  served: Collection<ServedHost>,
  applied$: Observable<Applied>,
): Observable<unknown> {
  return merge(
    served.changes$.pipe(wake(ownersOf)),
    records.leases.changes$.pipe(wake((lease) => [ownerIn(records, lease) ?? SETTINGS_KEY])),
    applied$.pipe(map((): Trigger => ({ key: SETTINGS_KEY, causes: ['the settings in use changed'] }))),
  ).pipe(
    debouncePerKey(of(TIMING)),
    reconcile(
      async (key, context) => {
        // Until NGINX has started, every record would look empty.
        if (!(await context.read.get(served, ANY_HOST, () => true))) return;
        if (key === SETTINGS_KEY)
          return writeRecord(
            context,
            records,
            SETTINGS_RECORD,
            JSON.stringify(await context.read.value(applied$)),
          );
        const hosts = context.read
          .input(served)
          .lookup(byOwner, key)
          .map(({ name }) => name);
        await writeOwner(context, records, key, hosts);
        return hosts.length === 0 ? gone() : undefined;
      },
      { name: 'records', runsOn: 'leader', inputs: [records.leases, served] },
    ),
  );
}
