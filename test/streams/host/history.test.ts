import { expect, test } from '@jest/globals';
import { History } from '../../../src/streams/host/inspect/history.ts';
import { Timeline } from '../../../src/streams/host/inspect/timeline.ts';
import { virtualClock } from '../../../src/testing/index.ts';

const causeFrom = (words) => {
  const [kind, key, type] = words.split(' ');
  return { kind, key, type };
};
const finished = (key, cause) => ({
  type: 'finished',
  queue: 'alb',
  report: { key, causes: [causeFrom(cause)], outcome: { type: 'done' }, durationMs: 1 },
});

test("an object's history has every run of its group, whatever caused it", () => {
  const history = new History(virtualClock);
  history.observe(finished('shop', 'Ingress web/cart added'));
  history.observe(finished('blog', 'Ingress web/blog added'));
  for (let rotation = 0; rotation < 50; rotation++)
    history.observe(finished('shop', 'Secret web/oidc changed'));
  const causes = history.about('ingress', 'cart').map(({ causes }) => causes.join());
  expect(causes).toEqual(['Ingress web/cart added', ...Array(7).fill('Secret web/oidc changed')]);
});

test('history and timeline are bounded, and keep the latest', () => {
  const [history, timeline] = [new History(virtualClock), new Timeline(virtualClock)];
  for (let n = 0; n < 10_000; n++)
    for (const each of [history, timeline]) each.observe(finished(`g${n}`, 'Node all changed'));
  for (const keys of [history.about('node', 'all'), timeline.since(0).marks].map((all) =>
    all.map(({ key }) => key),
  )) {
    expect(keys).toHaveLength(2000);
    expect(keys).toContain('g9999');
  }
});

test('a sentence that looks like a change names no object', () => {
  const history = new History(virtualClock);
  const report = {
    key: 'shop',
    causes: ['Ingress web/cart added'],
    outcome: { type: 'done' },
    durationMs: 1,
  };
  history.observe({ type: 'finished', queue: 'alb', report });
  expect(history.about('ingress', 'cart')).toEqual([]);
});
