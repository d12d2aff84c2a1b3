import * as z from 'zod';
import {
  ConfigMap,
  defineController,
  defineCustomKind,
  defineKind,
  InputError,
  ready,
  Secret,
  waiting,
} from '../../src/streams/index.ts';

export const Job = defineKind('batch/v1', 'Job', 'jobs', 'Namespaced');

export const Backup = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'Backup',
  plural: 'backups',
  scope: 'Namespaced',
  schema: z.object({
    spec: z.object({ everySeconds: z.int().min(1).default(60) }),
    status: z.object({ count: z.int().optional() }).optional(),
  }),
});

export const nightly = { metadata: { namespace: 'shop', name: 'nightly' }, spec: {} };

export const programOf = (controller, more = {}) => ({
  name: 'backups',
  reconcilers: [defineController(Backup, controller)],
  ...more,
});

/** Keeps one Job, named after the period that it is for. */
export const scheduler = programOf({
  owns: [Job],
  validate({ spec }) {
    if (spec.everySeconds === 13) throw new InputError('spec.everySeconds: is unlucky');
  },
  async reconcile({ metadata, spec }, { own }) {
    const period = spec.everySeconds * 1000;
    await own(Job, { metadata: { name: `${metadata.name}-${Math.floor(Date.now() / period)}` } });
    return ready({ requeueAfter: period - (Date.now() % period) });
  },
});

/** Copies the names in the Secret `keys` to a ConfigMap. */
export const reader = programOf({
  owns: [ConfigMap],
  reads: [Secret],
  async reconcile({ metadata: { name } }, { read, own }) {
    const secret = await read.get(Secret, 'keys');
    if (!secret) return waiting('NoSecret');
    await own(ConfigMap, { metadata: { name }, data: { names: Object.keys(secret.data).join() } });
    return ready();
  },
});
