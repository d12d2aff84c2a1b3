import { countObjects, type Failures } from './failures.ts';
import type { Metrics } from './metrics.ts';
import type { SectionReport } from './supervise.ts';

/** What the config's status says of each section that is on, for alerts. */
export function addSectionMetrics(
  { gauge }: Metrics,
  failures: Failures,
  sections: () => readonly SectionReport[],
): void {
  const statuses = (): SectionReport['status'][] =>
    sections().flatMap(({ status }) => (status.state === 'Off' ? [] : status));
  gauge('weir_section_ready', '1 while a section is Running, and otherwise 0.', ['section'], () =>
    statuses().map(({ name, state }) => [[name], Number(state === 'Running')]),
  );
  gauge('weir_failing_objects', 'Objects whose last run failed or gave a warning.', ['section'], () => {
    const bySection = failures.bySection();
    return statuses().map(({ name }) => [[name], countObjects(bySection.get(name) ?? [])]);
  });
}
