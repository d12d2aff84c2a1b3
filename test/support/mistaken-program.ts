// A program with the mistakes that a new author makes. A Sample's name chooses the mistake that it meets.
import { map, merge } from 'rxjs';
import * as z from 'zod';
import {
  allow,
  commandFor,
  defineCustomKind,
  defineReconciler,
  eachObject,
  generationChanged,
  main,
  requeueAfter,
  wake,
} from '../../src/streams/index.ts';

export const Sample = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'Sample',
  plural: 'samples',
  scope: 'Namespaced',
  schema: z.object({
    spec: z.object({}).optional(),
    status: z.object({ phase: z.string().optional() }).default({ phase: 'New' }),
  }),
});

const throwsOn = (name) => (sample) => (sample.metadata.name === name ? sample.spec.missing.field : sample);
const project = throwsOn('projection');

const mistakes = {
  throws: (sample) => sample.spec.missing.field,
  mutates: (sample) => void (sample.status.phase = 'Edited'),
  requeues: () => requeueAfter(Number('30s')),
  prunes: (sample, { write }) => write.updateStatus(Sample, sample, { phase: 'Done', phaes: 'typo' }),
  misplaces: (sample, { write }) => write.update(Sample, sample, { ...sample, status: { phase: 'Done' } }),
  conflicts: (sample, { write }) =>
    write.updateStatus(
      Sample,
      { ...sample, metadata: { ...sample.metadata, resourceVersion: '1' } },
      { phase: 'Done' },
    ),
  forgets: (sample, { write }) => void write.updateStatus(Sample, sample, { phase: 7 }),
  parses: () => JSON.parse('hunter2'),
  floats: () => void Promise.reject(new Error('nobody waits for this')),
  logs: (_, { log }) => log.info('hello'),
};

const samples = defineReconciler({
  section: 'samples',
  summary: 'Makes mistakes.',
  settings: z.object({}),
  rules: allow(['read', 'status'], Sample),
  run({ cluster, reconcile }) {
    // Never cleared, so that only `main` can end the process.
    setInterval(() => {}, 1000);
    const all = cluster.watch(Sample, { project });
    const run = eachObject(all, async (sample, context) => {
      const mistake = mistakes[sample.metadata.name];
      return mistake
        ? mistake(sample, context)
        : context.write.updateStatus(Sample, sample, { phase: 'Done' });
    });
    return merge(
      all.changes$.pipe(generationChanged(), wake()),
      all.changes$.pipe(wake((sample) => (throwsOn('wake')(sample), []))),
      all.changes$.pipe(
        map((change) => (change.key === 'default/operator' ? change.after.spec.missing.field : change)), // the operator's line
        wake(() => []),
      ),
    ).pipe(reconcile(run));
  },
});

export const program = {
  name: 'mistaken',
  config: { apiVersion: 'example.com/v1', kind: 'MistakenConfig' },
  reconcilers: [samples],
};

if (import.meta.main) await main(commandFor(program));
