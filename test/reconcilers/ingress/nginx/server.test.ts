import { appendFileSync, existsSync, mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { upstreamFor } from '../../../../src/reconcilers/ingress/nginx/config/upstreams.ts';
import { DEFAULT_OPTIONS } from '../../../../src/reconcilers/ingress/nginx/model/defaults.ts';
import { sourceByHalving } from '../../../../src/reconcilers/ingress/nginx/server/blame.ts';
import { LogFile } from '../../../../src/reconcilers/ingress/nginx/server/log-file.ts';
import { withoutCredentials } from '../../../../src/reconcilers/ingress/nginx/server/logs.ts';
import { Workers } from '../../../../src/reconcilers/ingress/nginx/server/workers.ts';

test('an upstream changes only for a new port or family, or for more than twice the endpoints', () => {
  const pods = (count, port = 80, prefix = '10.') =>
    Array.from({ length: count }, (_, index) => ({ address: prefix + index, port }));
  const upstream = (endpoints, last = undefined) =>
    upstreamFor('web', { options: DEFAULT_OPTIONS }, { endpoints, expected: endpoints }, last);
  const first = upstream(pods(1500));
  const isSame = (endpoints) => upstream(endpoints, first).text === first.text;
  expect([pods(0), pods(1), pods(3000)].map(isSame)).toEqual([true, true, true]);
  expect([pods(3001), pods(1, 81), pods(1, 80, '::')].map(isSame)).toEqual([false, false, false]);
  expect(upstream(pods(2500), first).servers.map(({ addresses }) => addresses.length)).toEqual([
    1000, 1000, 500,
  ]);
});

test('the ninth reload with connections open ends the first workers, once they have had ten seconds', () => {
  const workers = new Workers();
  const reload = (pid) =>
    ['start worker processes', `start worker process ${pid}`].forEach((notice) =>
      workers.observe(1, notice, 0),
    );
  for (let pid = 10; pid < 18; pid++) reload(pid);
  expect([workers.takeExcess(0), workers.oldCount, workers.outdated.size]).toEqual([[], 7, 7]);
  for (let pid = 10; pid < 17; pid++) workers.observe(pid, 'gracefully shutting down', 0);
  expect([workers.outdated.size, workers.starts]).toEqual([0, 8]);
  reload(18);
  expect([workers.takeExcess(9999), workers.takeExcess(10_000)]).toEqual([undefined, [10]]);
  reload(19);
  workers.observe(1, 'worker process 15 exited with code 0', 0);
  expect(workers.takeExcess(0)).toEqual([]);
});

test('halving finds the one bad source in a few trials, and blames none for a fault of another kind', async () => {
  const sites = new Map(
    Array.from({ length: 1000 }, (_, index) => [
      index,
      { lines: [{ text: `line ${index}`, sourceId: `id ${index}` }] },
    ]),
  );
  let trials = 0;
  const isValid = async (config) => ++trials && !config.sites.get(617).lines[0].text;
  expect(await sourceByHalving({ sites }, undefined, isValid)).toBe('id 617');
  expect(trials).toBeLessThanOrEqual(12);
  for (const always of [true, false])
    expect(await sourceByHalving({ sites }, undefined, async () => always)).toBeUndefined();
});

test('a log is passed on in whole lines, and loses none when it is replaced', async () => {
  const folder = mkdtempDisposableSync(join(tmpdir(), 'weir-log-'));
  const path = join(folder.path, 'log');
  let [text, reopened] = ['', 0];
  const file = new LogFile(path, () => reopened++);
  const append = (more) => (appendFileSync(path, more), file.read((lines) => (text += lines)));
  await append('one\ntw');
  expect(text).toBe('one\n');
  const long = `${'x'.repeat(999)}\n`.repeat(9000);
  await append(`o\n${long}`);
  expect([reopened, existsSync(path)]).toEqual([1, false]);
  await append('three\n');
  expect(text === `one\ntwo\n${long}three\n`).toBe(true);
  await file.close();
  folder.remove();
});

test("NGINX's errors lose queries and user names", () => {
  const line =
    '*1 user "hunter2" was not found in "f", request: "GET /a?token=b HTTP/1.1", upstream: "http://p/a?token=b", host: "h", referrer: "r"';
  expect(withoutCredentials(line)).toBe(
    '*1 user was not found in "f", request: "GET /a HTTP/1.1", upstream: "http://p/a", host: "h"',
  );
});
