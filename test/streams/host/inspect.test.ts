import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { summarize } from '../../../src/streams/host/config-status.ts';
import { Failures } from '../../../src/streams/host/failures.ts';
import { explain } from '../../../src/streams/host/inspect/explain.ts';
import { Inspector } from '../../../src/streams/host/inspect/inspector.ts';
import { Lane } from '../../../src/streams/host/inspect/lane.ts';
import { overview } from '../../../src/streams/host/inspect/overview.ts';
import { search } from '../../../src/streams/host/inspect/search.ts';
import { linesOf } from '../../../src/streams/host/inspect/why-text.ts';
import { ApiError, InputError } from '../../../src/streams/index.ts';

const queue = 'alb';
const RETRY = { type: 'retry' };
const cause = (words) => {
  const [kind, key, type] = words.split(' ');
  return { kind, key, type };
};

function start() {
  const state = { now: 0, isLeading: true, statusWrites: 0 };
  const clock = { now: () => state.now };
  const failures = new Failures(clock, () => state.isLeading);
  failures.changed$.subscribe(() => state.statusWrites++);
  const inspector = new Inspector(clock, failures, 'system/lease');
  const observe = (activity) => (state.now++, failures.observe(activity), inspector.observe(activity));
  observe({
    type: 'queue-opened',
    queue,
    stats: () => ({ depth: 0, concurrency: Number(state.isLeading), runningMs: [] }),
  });
  return Object.assign(state, {
    failures,
    inspector,
    observe,
    run(key, why, { error, type = error ? 'retry' : 'done', writes = [], warnings = [] } = {}) {
      observe({ type: 'started', queue, key, waitedMs: 0 });
      for (const write of writes) observe({ type: 'write', queue, key, write });
      for (const warning of warnings) observe({ type: 'warning', queue, key, warning });
      const outcome = error ? { type, error } : { type };
      observe({ type: 'finished', queue, report: { key, causes: [why], outcome, durationMs: 1 } });
    },
    why: (kind, name) => explain(inspector, { kind, name }, true),
    overview: (scope) =>
      overview(
        inspector,
        {
          program: { name: 'weir', reconcilers: [{ section: queue }] },
          isLeading: () => state.isLeading,
          holder: () => undefined,
          sections: () => [{ status: { name: queue, state: 'Running' }, scope }],
        },
        900_000,
      ),
  });
}
const causesIn = ({ keys }) => keys.flatMap(({ runs }) => runs.map(({ causes }) => causes[0].text));

describe('history', () => {
  test("an object's history has every run of its group, whatever caused it", () => {
    const { run, why } = start();
    run('shop', cause('Ingress web/cart added'));
    run('blog', cause('Ingress web/blog added'));
    for (let rotation = 0; rotation < 50; rotation++) run('shop', cause('Secret web/oidc changed'));
    expect(causesIn(why('ingress', 'cart'))).toEqual([
      'Ingress web/cart added',
      ...Array(7).fill('Secret web/oidc changed'),
    ]);
  });

  test('retries fold into their first cause, and the last success outlives any number of failures', () => {
    const { run, why } = start();
    run('shop', cause('Ingress web/cart added'));
    run('shop', cause('Secret web/good changed'));
    run('shop', cause('Secret web/bad changed'), { error: new Error('denied, request 10000') });
    for (let n = 1; n < 100; n++) run('shop', RETRY, { error: new Error(`denied, request ${10_000 + n}`) });
    expect(why('ingress', 'cart').keys[0].runs.map(({ repeats }) => repeats)).toEqual([0, 0, 99]);
    for (let n = 0; n < 20; n++) run('shop', cause('Node a changed'), { error: new Error('denied') });
    expect(causesIn(why('ingress', 'cart')).slice(1, 4)).toEqual([
      'Secret web/good changed',
      'Secret web/bad changed',
      'Node a changed',
    ]);
  });

  test('why tells each result of a write apart, and shows a refusal of a run that ended well', () => {
    const { run, why } = start();
    const writes = ['sent', 'skipped', 'dry-run', 'refused', 'failed'].map((result) => ({
      verb: 'effect',
      target: 'x',
      result,
    }));
    const warning = { object: { kind: 'Ingress', key: 'web/cart' }, reason: 'Rejected', message: 'bad path' };
    run('shop', 'a sentence', { writes, warnings: [warning] });
    expect(linesOf(why('ingress', 'cart')).slice(2, 8)).toEqual([
      '  sent     x',
      '  skipped  x',
      '  dry run  x',
      '  refused  x',
      '  failed   x',
      '  warning  Rejected on Ingress web/cart: bad path',
    ]);
  });

  test('it is bounded, and keeps the latest', () => {
    const { run, inspector } = start();
    for (let n = 0; n < 10_000; n++) run(`g${n}`, cause('Node all changed'));
    expect(inspector.history.all()).toHaveLength(5000);
    expect(inspector.history.get(queue, 'g9999').runs).toHaveLength(1);
  });

  test('a sentence that looks like a change names no object', () => {
    const { run, why } = start();
    run('shop', 'Ingress web/cart added');
    expect(why('ingress', 'cart').keys).toEqual([]);
  });
});

describe('failures', () => {
  const added = cause('Ingress web/cart added');
  const messages = ({ failures }) => failures.list().map(({ message }) => message);

  test('a retry changes nothing unless its error is another, and a success ends the failure', () => {
    const world = start();
    world.run('web/cart', added, { error: new Error('denied, request a1b2c3') });
    world.run('web/cart', RETRY, { error: new Error('denied, request d4e5f6') });
    world.run('web/cart', RETRY, { type: 'aborted' });
    expect([world.statusWrites, world.failures.list()]).toMatchObject([
      1,
      [{ object: { kind: 'Ingress' }, attempts: 2 }],
    ]);
    world.run('web/cart', RETRY, { error: new Error('over quota') });
    expect([world.statusWrites, messages(world)]).toEqual([2, ['over quota']]);
    world.run('web/cart', RETRY);
    expect([world.statusWrites, messages(world)]).toEqual([3, []]);
  });

  test('a conflict counts only when it lasts', () => {
    const world = start();
    const counts = Array.from({ length: 5 }, () => {
      world.run('web/cart', RETRY, { error: new ApiError(409, 'conflict') });
      return messages(world).length;
    });
    expect(counts).toEqual([0, 0, 0, 0, 1]);
  });

  test.each([
    ['its object is deleted', { type: 'changed', kind: 'Ingress', key: 'web/cart', change: 'deleted' }, 0],
    [
      'its object leaves some selector',
      { type: 'changed', kind: 'Ingress', key: 'web/cart', change: 'removed' },
      1,
    ],
    [
      'another kind of that name is deleted',
      { type: 'changed', kind: 'Service', key: 'web/cart', change: 'deleted' },
      1,
    ],
    ['its queue closes', { type: 'queue-closed', queue }, 0],
  ])('a failure that nothing retries, when %s', (_, activity, left) => {
    const world = start();
    world.run('web/cart', added, { type: 'terminal', error: new InputError('bad') });
    world.observe(activity);
    expect(messages(world)).toHaveLength(left);
  });

  test('a replica that has lost the Lease shows none of the leader', () => {
    const world = start();
    world.run('web/cart', added, { error: new Error('bad') });
    world.isLeading = false;
    expect(messages(world)).toEqual([]);
  });

  test('status counts objects, in any order of failing, and the page groups those with one error', () => {
    const [forwards, backwards] = [start(), start()];
    const names = Array.from({ length: 30 }, (_, n) => `app-${n}`);
    const fail = (world) => (name) =>
      world.run(`web/${name}`, cause(`Ingress web/${name} added`), {
        error: new Error(`"${name}" is forbidden`),
      });
    names.forEach(fail(forwards));
    names.toReversed().forEach(fail(backwards));
    const summary = summarize(forwards.failures.list());
    expect([summary.count, summary.examples.length]).toEqual([30, 5]);
    expect(summarize(backwards.failures.list())).toEqual(summary);
    expect(forwards.overview().failures).toMatchObject([{ count: 30 }]);
  });
});

describe('the page', () => {
  test('a lane loses no count within its window, and stays small', () => {
    const gaps = fc.array(fc.integer({ min: 0, max: 600 }), { minLength: 1400, maxLength: 1500 });
    fc.assert(
      fc.property(gaps, (gaps) => {
        const lane = new Lane();
        let now = 0;
        for (const gap of gaps) lane.add((now += gap), `key-${gap}`, gap % 2 ? 'failed' : undefined);
        const sum = (field) => lane.since(0).reduce((total, bucket) => total + bucket[field], 0);
        expect([sum('count'), sum('failed')]).toEqual([gaps.length, gaps.filter((gap) => gap % 2).length]);
        expect(lane.since(0).length).toBeLessThanOrEqual(400);
      }),
      { seed: 1, numRuns: 10 },
    );
  });

  test('search finds watched objects that never ran, and groups, with whole names first', () => {
    const { run, observe, inspector } = start();
    const keys = () => Array.from({ length: 5000 }, (_, n) => `web/shop-${4999 - n}`);
    observe({ type: 'watch-opened', watch: 'ingresses', kind: 'Ingress', scope: '', keys });
    run('shop-42.example.com', cause('Ingress web/shop-42 added'));
    const { total, best } = search(inspector, ' Shop-42 ');
    expect([total, best[0].subject]).toEqual([112, { kind: 'Ingress', key: 'web/shop-42' }]);
    expect(search(inspector, 'alb example').best).toMatchObject([
      { subject: { queue, key: 'shop-42.example.com' } },
    ]);
  });

  test('selectors show from any depth, and no other setting does', () => {
    const settings = {
      cluster: { selector: {}, agentEnvVars: [{ name: 'TOKEN', value: 'hunter2' }] },
      access: [{ namespaces: ['a', 'b'], namespaceSelector: { matchLabels: { team: 'web' } } }],
    };
    expect(start().overview(settings).sections[0].selectors).toEqual([
      ['cluster.selector', 'everything'],
      ['access[0].namespaces', 'a, b'],
      ['access[0].namespaceSelector', 'team=web'],
    ]);
  });
});
