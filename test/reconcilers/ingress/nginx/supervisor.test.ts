import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { pino } from 'pino';
import { firstValueFrom, Subject } from 'rxjs';
import { DEFAULT_GLOBALS } from '../../../../src/reconcilers/ingress/nginx/model/globals.ts';
import { Supervisor } from '../../../../src/reconcilers/ingress/nginx/server/supervisor.ts';

const LOAD_MS = 100;
const site = (text) => ({ lines: [{ text, sourceId: text }], upstreams: [], files: [] });
const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
let server, supervisor, loads;

beforeEach(() => {
  jest.useFakeTimers();
  loads = [];
  // It rejects the line "bad", and fails without naming a line on "broken".
  server = {
    isRunning: false,
    died$: new Subject(),
    async load({ sites }) {
      const texts = Array.from(sites.values(), ({ lines }) => lines[0].text);
      await new Promise((resolve) => setTimeout(resolve, LOAD_MS));
      if (texts.includes('bad')) return { sourceId: 'bad', message: 'it is bad' };
      if (texts.includes('broken')) throw new Error('out of memory');
      server.isRunning = true;
      loads.push(texts.join());
    },
    updateEndpoints: () => undefined,
    makeRoom: () => true,
    removeUnusedFiles: async () => true,
    stop: async () => undefined,
  };
  supervisor = new Supervisor(server, { shutdownDelayMs: 0 }, pino({ level: 'silent' }));
  supervisor.setEnabled(true);
  supervisor.configure(DEFAULT_GLOBALS['nginx.org'], false);
  supervisor.waitForHosts(['a', 'b']);
  supervisor.put('a', site('a1'));
});
afterEach(() => jest.useRealTimers());

async function started() {
  supervisor.put('b', site('b1'));
  await pass(1000);
  loads.length = 0;
}

test('it starts once every expected host has a site', async () => {
  await pass(1000);
  expect([loads, supervisor.isReady()]).toEqual([[], false]);
  supervisor.put('b', site('b1'));
  await pass(1000);
  expect([loads, supervisor.isReady()]).toEqual([['a1,b1'], true]);
});

test('a section that goes before NGINX has started does not leave the replica unready', () => {
  supervisor.setEnabled(false);
  expect(supervisor.isReady()).toBe(true);
});

test('what comes during a reload shares the next, and what changes nothing causes none', async () => {
  await started();
  for (const version of [2, 3, 4]) {
    supervisor.put('a', site(`a${version}`));
    supervisor.put('b', site(`b${version}`));
    await pass(LOAD_MS / 4);
  }
  await pass(1000);
  supervisor.put('a', site('a4'));
  await pass(1000);
  expect(loads).toEqual(['a2,b2', 'a4,b4']);
});

test('a site that is being loaded counts as served once it has loaded', async () => {
  await started();
  supervisor.put('a', site('a2'));
  await pass(LOAD_MS / 2);
  const served = supervisor.served('a');
  expect(await supervisor.served('b')).toEqual(site('b1'));
  await pass(LOAD_MS);
  expect(await served).toEqual(site('a2'));
});

test('a rejected site stays as it was, is planned again once, and holds up no other', async () => {
  await started();
  const rejected = [];
  const rejections = await firstValueFrom(supervisor.rejections.view$);
  supervisor.rejections.changes$.subscribe(({ key: host, after }) => {
    if (!after) return;
    rejected.push(host);
    supervisor.put(host, site('bad'), ['bad']);
  });
  supervisor.put('a', site('bad'));
  supervisor.put('b', site('b2'));
  await pass(1000);
  expect([loads, rejected, rejections.get('a')]).toEqual([['a1,b2'], ['a'], new Map([['bad', 'it is bad']])]);
  supervisor.put('a', site('a2'), ['a2']);
  expect(rejections.get('a')).toBeUndefined();
});

test('a first start waits for a rejected host to be planned again', async () => {
  supervisor.put('b', site('bad'));
  await pass(1000);
  expect(loads).toEqual([]);
  supervisor.put('b', site('closed'), ['bad']);
  await pass(1000);
  expect(loads).toEqual(['a1,closed']);
});

test('after a death it comes back on what it served, even if the desired site cannot load', async () => {
  await started();
  const problems = [];
  supervisor.problem$.subscribe((problem) => problems.push(problem));
  supervisor.put('a', site('broken'));
  await pass(1000);
  server.isRunning = false;
  server.died$.next('killed');
  expect(supervisor.isReady()).toBe(false);
  await pass(1000);
  expect([loads, supervisor.isReady(), problems]).toEqual([['a1,b1'], true, [undefined, 'out of memory']]);
});
