import { dump } from 'js-yaml';
import type { Finding } from '../../reconcilers/ingress/finding.ts';
import { parseYamlDocuments, type Notice } from '../../streams/index.ts';
import { weir } from '../weir.ts';

export interface Report {
  /** How many NGINX Ingresses were checked. */
  readonly checked: number;
  readonly notices: readonly (Notice & { readonly section: string })[];
  readonly findings: readonly (Finding & { readonly section: string })[];
  /** What the placement section would do, a line each. */
  readonly placements: readonly string[];
  /** Lines of YAML for the WeirConfig's spec. */
  readonly grants: readonly string[];
  readonly nginxSections: readonly object[];
}

const VERDICTS = ['refused', 'differs', 'new'] as const;

const count = ({ findings }: Report, wanted: Finding['verdict']): number =>
  new Set(findings.filter(({ verdict }) => verdict === wanted).map(({ ingress }) => ingress)).size;

export const passes = (report: Report): boolean =>
  count(report, 'refused') === 0 && !report.notices.some(({ isProblem }) => isProblem);

const configWith = (nginx: object): object => ({
  ...weir.config,
  metadata: { name: 'default' },
  spec: { nginx },
});

export function asText(report: Report): string {
  const { notices, findings, placements, grants, nginxSections, checked } = report;
  const line = (word: string, section: string, text: string): string =>
    `${word.padEnd(7)}  ${section.padEnd(5)}  ${text}`;
  const linesFor = (wanted: string): string[] => [
    ...notices
      .filter(({ section }) => section === wanted)
      .map(({ message, isProblem }) => line(isProblem ? 'problem' : 'note', wanted, message)),
    ...VERDICTS.flatMap((word) =>
      findings
        .filter(({ verdict, section }) => verdict === word && section === wanted)
        .map(({ ingress, message }) => line(word, wanted, `${ingress}: ${message}`))
        .sort(),
    ),
  ];
  const configs = nginxSections.flatMap((section) => [
    '---',
    '# The WeirConfig for a takeover. Keep only the grants that you mean to give.',
    ...dump(configWith(section), { flowLevel: 4, lineWidth: -1, skipInvalid: true }).trimEnd().split('\n'),
  ]);
  const fresh = count(report, 'new');
  const lines = [
    ...['input', 'nginx', 'alb'].flatMap(linesFor),
    ...placements,
    ...grants,
    ...configs,
    ...(configs.length > 0 ? ['...'] : []),
    `${count(report, 'refused')} refused, ${count(report, 'differs')} routed differently${fresh > 0 ? `, ${fresh} served for the first time` : ''} (${checked} NGINX Ingresses, and all ALB ones, checked)`,
  ];
  // Messages quote users' text, whose control characters must not reach the terminal.
  return lines.map((each) => each.replace(/\p{Cc}/gu, '\uFFFD')).join('\n');
}

export function asJson(report: Report): string {
  const { notices, findings, placements, grants, nginxSections, checked } = report;
  const [others = {}] = parseYamlDocuments(grants.join('\n'));
  const document = {
    passed: passes(report),
    counts: { checked, ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, count(report, verdict)])) },
    findings,
    notices: notices.map(({ section, message, isProblem = false }) => ({ section, message, isProblem })),
    placements,
    weirConfigs: nginxSections.map(configWith),
    grants: others,
  };
  return JSON.stringify(document, undefined, 2);
}
