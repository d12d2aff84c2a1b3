import { defineController, InputError, ownerReference, ready, timestamp } from 'kube-weir';
import type { ObjectOf, Program } from 'kube-weir';
import { Job } from 'kube-weir/kinds';
import { ScheduledJob } from './kinds.ts';
import { timesAround } from './schedule.ts';

/** A Job's name goes into a label of 63 characters, and its time takes 11. */
const LONGEST_NAME = 52;

const scheduledJobs = defineController(ScheduledJob, {
  owns: [Job],

  mutate(scheduled) {
    const { spec } = structuredClone(scheduled);
    // The schema is checked only afterwards, and reports what is missing.
    if (typeof spec?.schedule !== 'string') return;
    spec.schedule = spec.schedule.trim().replace(/\s+/g, ' ');
    const pod = spec.jobTemplate?.spec?.template?.spec;
    if (pod) pod.restartPolicy ??= 'OnFailure';
    return { ...scheduled, spec };
  },

  validate({ metadata, spec }) {
    if (metadata.name.length > LONGEST_NAME)
      throw new InputError(`the name must have at most ${LONGEST_NAME} characters`);
    if (timesAround(Date.now(), spec).next === undefined) throw new InputError('the schedule never comes');
  },

  async reconcile(scheduled, { children, write, clock, metrics }) {
    const { metadata, spec, status } = scheduled;
    const now = clock.now();
    const { last = 0, next } = timesAround(now, spec);
    const name = `${metadata.name}-${last / 1000}`;

    const jobs = (await children(Job)).sort((a, b) => b.metadata.name.localeCompare(a.metadata.name));
    const ended = (type: string): Job[] =>
      jobs.filter((job) => job.status?.conditions?.some((c) => c.type === type && c.status === 'True'));
    const [complete, failed] = [ended('Complete'), ended('Failed')];
    let active = jobs.filter((job) => !complete.includes(job) && !failed.includes(job));

    // A run may have made the Job and failed to record it.
    let hasStarted = jobs.some((job) => job.metadata.name === name);
    const isDue =
      last > Date.parse(status?.lastScheduleTime ?? metadata.creationTimestamp ?? '') &&
      now - last <= 1000 * (spec.startingDeadlineSeconds ?? Infinity);
    const isHeld = spec.suspend || (spec.concurrencyPolicy === 'Forbid' && active.length > 0);
    if (isDue && !hasStarted && !isHeld) {
      if (spec.concurrencyPolicy === 'Replace') {
        for (const job of active) await write.delete(Job, job);
        active = [];
      }
      active = [await write.create(Job, jobFor(scheduled, name)), ...active];
      hasStarted = true;
      metrics.counter('scheduled_jobs_started_total', 'Jobs that were started.').inc();
    }

    const old = [
      ...complete.slice(spec.successfulJobsHistoryLimit),
      ...failed.slice(spec.failedJobsHistoryLimit),
    ];
    for (const job of old) await write.delete(Job, job);

    return ready({
      status: {
        active: active.map((job) => job.metadata.name),
        lastScheduleTime: hasStarted ? timestamp(last) : status?.lastScheduleTime,
      },
      requeueAfter: spec.suspend || next === undefined ? undefined : next - now,
    });
  },
});

export const program: Program = { name: 'scheduled-job', reconcilers: [scheduledJobs] };

/** It is created and not passed to `own`, because later runs must neither change nor prune it. */
function jobFor(scheduled: ObjectOf<typeof ScheduledJob>, name: string): Job {
  const { metadata: { labels, annotations } = {}, spec } = scheduled.spec.jobTemplate;
  const ownerReferences = [ownerReference(ScheduledJob, scheduled, { controller: true })];
  const { namespace } = scheduled.metadata;
  return { metadata: { name, namespace, labels, annotations, ownerReferences }, spec };
}
