import type { ObjectKey } from '../../objects/object.ts';
import { ownObject, runViews, type KeyHistory } from './history.ts';
import type { Inspector } from './inspector.ts';
import { failureView } from './overview.ts';
import type { Explanation, KeyView } from './protocol.ts';

/** An object by its kind, or a key by its queue. */
export interface Question {
  readonly kind?: string;
  readonly queue?: string;
  readonly name: string;
}

const MAX_KEYS = 5;
const MAX_FAILURES = 20;
const MAX_CHANGES = 10;
const MAX_READS = 40;

const SHORT_NAMES: Readonly<Record<string, string>> = {
  cm: 'configmap',
  deploy: 'deployment',
  ds: 'daemonset',
  ing: 'ingress',
  no: 'node',
  ns: 'namespace',
  po: 'pod',
  sts: 'statefulset',
  svc: 'service',
};

export function explain(inspector: Inspector, question: Question, leading: boolean): Explanation {
  const { clock, failures, history, watches, queues } = inspector;
  const { queue, name } = question;
  const asked = queue === undefined ? undefined : history.get(queue, name);
  const own = asked && ownObject(asked);
  const isAsked = matcherFor(own?.kind ?? question.kind, name);

  const objects = watches.objects().filter(isAsked).take(MAX_KEYS).toArray();
  const failing = failures
    .list()
    .filter((each) => (each.queue === queue && each.key === name) || (each.object && isAsked(each.object)));
  const readers = [...queues].flatMap(([queue, { reads }]) =>
    objects.flatMap((object) => reads?.readersOf(object) ?? []).map((key) => ({ queue, key })),
  );
  const related =
    queue === undefined ? [...failing, ...history.involving(isAsked), ...readers] : [{ queue, key: name }];
  const keys = new Map(
    related.map(({ queue, key }) => [`${queue} ${key}`, history.get(queue, key) ?? { queue, key, runs: [] }]),
  );
  // The object's own keys come first, and then those that ran last.
  const rank = (each: KeyHistory): number =>
    (isNamed(each.key, name) ? clock.now() : 0) + (each.runs.at(-1)?.lastAt ?? 0);
  return {
    now: clock.now(),
    leading,
    isWatched: objects.length > 0,
    watchProblems: watches.problems(leading),
    failures: failing.slice(0, MAX_FAILURES).map(failureView),
    changes: watches.changesOf(isAsked).slice(-MAX_CHANGES),
    keys: [...keys.values()]
      .sort((a, b) => rank(b) - rank(a))
      .slice(0, MAX_KEYS)
      .map((each) => keyView(inspector, each)),
    moreKeys: Math.max(0, keys.size - MAX_KEYS),
  };
}

function keyView({ queues }: Inspector, history: KeyHistory): KeyView {
  const { queue, key } = history;
  const { inputs = [], of } = queues.get(queue)?.reads ?? {};
  const reads = of?.(key) ?? [];
  const moreReads = Math.max(0, reads.length - MAX_READS);
  return { queue, key, runs: runViews(history), inputs, reads: reads.slice(0, MAX_READS), moreReads };
}

/** Takes the kind as kubectl does: in any case, singular, plural or short, and with or without its group. */
function matcherFor(typed = '', name: string): (object: ObjectKey) => boolean {
  const [word = ''] = typed.toLowerCase().split('.');
  const asked = Object.hasOwn(SHORT_NAMES, word) ? SHORT_NAMES[word] : word;
  return (object) => {
    if (!isNamed(object.key, name)) return false;
    const kind = object.kind.toLowerCase();
    return [kind, `${kind}s`, `${kind}es`, kind.replace(/y$/, 'ies')].some((form) => form === asked);
  };
}

/** A bare name matches in any namespace. */
function isNamed(key: string, typed: string): boolean {
  return [typed, typed.toLowerCase()].some(
    (name) => key === name || (!name.includes('/') && key.endsWith(`/${name}`)),
  );
}
