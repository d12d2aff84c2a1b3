import { expect, test } from '@jest/globals';
import { typeErrors } from '../support/typecheck.ts';

test('kinds and schemas are typed as on the wire', async () => {
  const program = `
    import { defineCustomKind, labelMatcher, type ObjectOf, type Writer } from 'kube-weir';
    import * as kinds from 'kube-weir/kinds';
    import { Job, LimitRange, NetworkPolicy, StatefulSet } from 'kube-weir/kinds';
    import * as z from 'zod';

    const spec = z.object({
      job: kinds.jobTemplateSchema,
      pod: kinds.podTemplateSchema,
      selector: kinds.labelSelectorSchema,
      resources: kinds.resourcesSchema.default({}),
      timeout: kinds.durationSchema,
    });
    const Task = defineCustomKind({
      apiVersion: 'example.com/v1', kind: 'Task', plural: 'tasks', scope: 'Namespaced', schema: z.object({ spec }),
    });
    declare const task: ObjectOf<typeof Task>;
    declare const write: Writer;
    const metadata = { name: 'a' };

    const job: Job = { metadata: { ...task.spec.job.metadata, name: 'a' }, spec: task.spec.job.spec };
    void write.create(Job, job);
    const started: string | undefined = job.status?.startTime;
    const timeout: string = task.spec.timeout;
    const limits = task.spec.resources.limits;
    const set: StatefulSet = { metadata, spec: { selector: task.spec.selector, template: task.spec.pod } };
    labelMatcher(task.spec.selector);
    const policy: NetworkPolicy = { metadata, spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }] }] } };
    const range: LimitRange = { metadata, spec: { limits: [{ type: 'Container', default: { cpu: '1' } }] } };
    // @ts-expect-error A job needs a template.
    const empty: Job = { metadata, spec: {} };
    // @ts-expect-error A container needs a name.
    const container: z.input<typeof kinds.containerSchema> = { image: 'a' };
  `;
  expect(await typeErrors({ 'program.ts': program })).toBe('');
});
