import { from, lastValueFrom, mergeMap, toArray } from 'rxjs';
import { asError } from '../../../streams/index.ts';

const PARALLEL_WRITES = 8;

/** One write that fails holds up no other. */
export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const attempt = (item: T): Promise<Error | undefined> => work(item).then(() => undefined, asError);
  const errors = await lastValueFrom(from(items).pipe(mergeMap(attempt, PARALLEL_WRITES), toArray()));
  for (const error of errors) if (error) throw error;
}
