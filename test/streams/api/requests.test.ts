import { expect, test } from '@jest/globals';
import { map } from 'rxjs';
import { listPages } from '../../../src/streams/api/requests.ts';
import { Ingress } from '../../../src/streams/index.ts';
import { marbles } from '../../../src/testing/index.ts';

/** Page N answers as `diagrams[N]`, where m is its metadata ahead of time and p is all of it. */
function pagesOf(cold, ...diagrams) {
  const answers = diagrams.map((diagram, number) => {
    const metadata = { continue: number + 1 < diagrams.length ? String(number + 1) : undefined };
    return cold(diagram, { m: { metadata }, p: { metadata, items: [String(number)] } });
  });
  const api = { request: ({ query }) => answers[query.continue ?? 0] };
  const names$ = listPages(api, { kind: Ingress }).pipe(map(({ items }) => items.join()));
  return { names$, requests: answers.map(({ subscriptions }) => subscriptions) };
}

test('the next page is asked for as soon as its token is known', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const { names$, requests } = pagesOf(cold, '-m-(p|)', '---(p|)', '--(p|)');
    expectObservable(names$).toBe('---01-(2|)');
    expectSubscriptions(requests[1]).toBe('-^--!');
    expectSubscriptions(requests[2]).toBe('----^-!');
  }));

test('pages come in order, and a slow one holds back all but the next', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const { names$, requests } = pagesOf(cold, '-m------(p|)', '-m(p|)', '-----(p|)');
    expectObservable(names$).toBe('--------(01)-(2|)');
    expectSubscriptions(requests[2]).toBe('--------^----!');
  }));

test('a failure or an unsubscription aborts the page that was asked for early', () =>
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const [failed, left] = [pagesOf(cold, '-m-#', '-'), pagesOf(cold, '-m', '-')];
    expectObservable(failed.names$).toBe('---#');
    expectObservable(left.names$, '^--!').toBe('');
    expectSubscriptions(left.requests[0]).toBe('^--!');
    for (const { requests } of [failed, left]) expectSubscriptions(requests[1]).toBe('-^-!');
  }));

test('the failure of a later page fails the list, after the pages before it', () =>
  marbles(({ cold, expectObservable }) => {
    expectObservable(pagesOf(cold, '-m--(p|)', '-#').names$).toBe('----(0#)');
  }));

test('pages grow after the first 10,000 objects, up to a cap', () => {
  const limits = [];
  marbles(({ cold, expectObservable }) => {
    const request = ({ query }) =>
      cold('-(p|)', {
        p: { items: null, metadata: { continue: limits.push(query.limit) < 50 ? 'more' : '' } },
      });
    const sizes$ = listPages({ request }, { kind: Ingress }).pipe(map(({ items }) => String(items.length)));
    expectObservable(sizes$).toBe(`-${'0'.repeat(49)}(0|)`);
  });
  expect([limits[0], limits[20], limits[21], limits[49]]).toEqual([500, 500, 550, 2000]);
});
