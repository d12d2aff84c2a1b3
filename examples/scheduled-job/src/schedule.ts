import { Cron } from 'croner';
import { asError, InputError } from 'kube-weir';

export interface Times {
  /** The latest scheduled time that has come. Earlier ones that were missed are not made up for. */
  readonly last: number | undefined;
  readonly next: number | undefined;
}

export function timesAround(
  now: number,
  { schedule, timeZone }: Record<'schedule' | 'timeZone', string>,
): Times {
  try {
    if (schedule.split(' ').length !== 5) throw new Error('it must have five fields');
    const cron = new Cron(schedule, { timezone: timeZone });
    // The search starts a second before the time that it is given.
    const [last] = cron.previousRuns(1, new Date(now + 1000));
    return { last: last?.getTime(), next: cron.nextRun(new Date(now))?.getTime() };
  } catch (error) {
    const message = `the schedule "${schedule}" in ${timeZone}: ${asError(error).message}`;
    throw new InputError(message, { reason: 'BadSchedule' });
  }
}
