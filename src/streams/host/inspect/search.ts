import { ownObject } from './history.ts';
import type { Inspector } from './inspector.ts';
import { failureView } from './overview.ts';
import type { Matches, Subject } from './protocol.ts';

const MAX_MATCHES = 20;

/** Finds the watched objects, and the keys of groups, that have every word in their kind, namespace or name. */
export function search({ failures, history, watches }: Inspector, query: string): Matches {
  const words = query
    .toLowerCase()
    .split(/[\s/]+/)
    .filter(Boolean)
    .slice(0, 8);
  const found = new Map<string, { subject: Subject; isFailing: boolean; rank: number }>();

  function consider(subject: Subject, isFailing = false): void {
    const id = `${'kind' in subject ? subject.kind : subject.queue}/${subject.key}`.toLowerCase();
    if (found.has(id) || !words.every((word) => id.includes(word))) return;
    const parts = id.split('/');
    const exactWords = words.filter((word) => parts.includes(word)).length;
    // Whole words count most, then failures, then short names.
    found.set(id, { subject, isFailing, rank: exactWords * 2000 + (isFailing ? 1000 : 0) - id.length });
  }

  for (const failure of failures.list()) consider(failureView(failure).subject, true);
  for (const object of watches.objects()) consider(object);
  for (const each of history.all()) consider(ownObject(each) ?? { queue: each.queue, key: each.key });
  const best = [...found.values()]
    .sort((a, b) => b.rank - a.rank || (a.subject.key < b.subject.key ? -1 : 1))
    .slice(0, MAX_MATCHES);
  return { total: found.size, best: best.map(({ subject, isFailing }) => ({ subject, isFailing })) };
}
