import { fileURLToPath } from 'node:url';
import { firstValueFrom } from 'rxjs';
import { deployOperator, startControlPlane } from '../../src/testing/index.ts';
import { bundled } from '../support/contenders.ts';
import { figure, median } from '../support/results.ts';
import { Plain, Timer } from '../support/timers.ts';

const TIMERS = fileURLToPath(new URL('../support/timers.ts', import.meta.url));

/** What a mutating and a validating webhook add to a request. The requests are dry runs, so nothing is reconciled. */
export async function run({ scale }) {
  await using plane = await startControlPlane();
  await using operator = await deployOperator(plane, { command: ['node', await bundled('timers', TIMERS)] });

  async function create(kind, label) {
    const body = {
      apiVersion: 'bench.example.com/v1',
      kind: kind.kind,
      metadata: { name: 'a' },
      spec: { label },
    };
    const request = { verb: 'create', kind, namespace: 'default', body, query: { dryRun: 'All' } };
    const startedAt = performance.now();
    const { spec } = await firstValueFrom(plane.cluster.api.request(request));
    if (kind === Timer && spec.label !== label.trim()) throw new Error('the webhook was not called');
    return performance.now() - startedAt;
  }

  await operator.client.eventually(() => create(Timer, ' a'));
  const rows = [];
  for (const [size, label] of [
    ['small', ' a'],
    ['100 KB', ` ${'a'.repeat(100_000)}`],
  ]) {
    const [admitted, plain] = [[], []];
    for (let n = 0; n < 500 * scale; n++) {
      admitted.push(await create(Timer, label));
      plain.push(await create(Plain, label));
    }
    rows.push(
      figure(`${size}: p50 with no webhook`, median(plain), 'ms'),
      figure(`${size}: p50 with both`, median(admitted), 'ms'),
      figure(
        `${size}: p99 with both`,
        admitted.toSorted((a, b) => b - a)[Math.floor(admitted.length / 100)],
        'ms',
      ),
    );
  }
  return rows;
}
