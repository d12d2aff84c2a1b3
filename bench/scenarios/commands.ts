import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { IngressClass, Service } from '../../src/streams/index.ts';
import { ingress } from '../../test/support/fixtures.ts';
import { startSandbox } from '../../test/support/sandbox.ts';
import { figure, medians } from '../support/results.ts';
import { TYPICAL_ANNOTATIONS } from '../support/typical.ts';

/** Each command of `weir` from its start to its exit, and `weir check` on a large file. */
export async function run({ scale, runs }) {
  const box = await startSandbox({ audit: false });
  const folder = await mkdtemp(join(tmpdir(), 'weir-bench-'));
  async function fileOf(name, text) {
    await writeFile(join(folder, name), text);
    return join(folder, name);
  }
  const ingresses = (count) =>
    fileOf(
      `${count}.yaml`,
      Array.from({ length: count }, (_, n) =>
        dump(ingress(`site-${n}`, { namespace: `team-${n % 100}`, annotations: TYPICAL_ANNOTATIONS })),
      ).join('---\n'),
    );

  try {
    await box.create(IngressClass, {
      metadata: { name: 'nginx' },
      spec: { controller: 'nginx.org/ingress-controller' },
    });
    await box.create(Service, {
      metadata: { name: 'web', namespace: 'default' },
      spec: { ports: [{ port: 80 }] },
    });
    await box.apply(ingress('web'));
    const crds = await fileOf('crds.yaml', (await box.weir('crds', 'print', 'key-vault')).stdout);
    const sizes = [1, 3000 * scale, 30_000 * scale];
    const commands = [
      ['--help', () => ['--help']],
      ['crds print', () => ['crds', 'print']],
      ['crds install', () => ['crds', 'install']],
      ['manifests', () => ['manifests', '--image=weir']],
      ['init', (round) => ['init', join(folder, `operator-${round}`)]],
      ['types', () => ['types', crds]],
      ['check, on a cluster with one Ingress', () => ['check']],
      ...(await Promise.all(sizes.map(ingresses))).map((file, position) => [
        `check -f, ${sizes[position]} annotated Ingresses`,
        () => ['check', '-f', file],
      ]),
    ];
    const rows = [];
    for (const [label, argsFor] of commands) {
      const { ms } = await medians(runs, async (round) => {
        const startedAt = performance.now();
        const { code, stdout, stderr } = await box.weir(...argsFor(round));
        if (code !== 0) throw new Error(`weir ${label} ended with ${code}: ${stdout.slice(-500)}${stderr}`);
        return { ms: performance.now() - startedAt };
      });
      rows.push(figure(label, ms, 'ms'));
    }
    return rows;
  } finally {
    await box.stop();
    await rm(folder, { recursive: true });
  }
}
