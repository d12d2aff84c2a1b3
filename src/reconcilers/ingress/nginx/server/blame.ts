import { InputError } from '../../../../streams/index.ts';
import type { ServerConfig } from '../config/main.ts';
import type { Line } from '../config/site-parts.ts';
import { linesOf } from '../config/site.ts';

/** NGINX rejected a line that was made from this Ingress or certificate. */
export class RejectedLine extends InputError {
  readonly sourceId: string;

  constructor(message: string, sourceId: string) {
    super(message);
    this.sourceId = sourceId;
  }
}

/** NGINX's error message usually ends with a line number, or has the file name of a certificate. */
export function sourceNamedIn(message: string, lines: readonly Line[], folder: string): string | undefined {
  const lineNumber = new RegExp(` in ${RegExp.escape(folder)}/[\\w.]+:(\\d+)$`).exec(message)?.[1];
  return (
    lines[Number(lineNumber) - 1]?.sourceId ??
    lines.find(({ sourceId }) => sourceId && message.includes(`${folder}/${sourceId}`))?.sourceId
  );
}

/** Finds by halving the first source that `isValid` fails with. Undefined if the fault is in none of them. */
export async function sourceByHalving(
  config: ServerConfig,
  loaded: ServerConfig | undefined,
  isValid: (config: ServerConfig) => Promise<boolean>,
): Promise<string | undefined> {
  const linesIn = (each?: ServerConfig): Line[] => [...(each?.sites.values() ?? [])].flatMap(linesOf);
  const idOf = ({ sourceId, text }: Line): string => `${sourceId} ${text}`;
  const proven = new Set(linesIn(loaded).map(idOf));
  const suspects = [
    ...new Set(
      linesIn(config).flatMap((line) => (line.sourceId && !proven.has(idOf(line)) ? [line.sourceId] : [])),
    ),
  ];
  const isValidWith = (count: number): Promise<boolean> =>
    isValid(without(config, new Set(suspects.slice(count))));

  let [good, bad] = [0, suspects.length];
  if (bad === 0 || (await isValidWith(bad)) || !(await isValidWith(good))) return undefined;
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (await isValidWith(middle)) good = middle;
    else bad = middle;
  }
  return suspects[good];
}

function without(config: ServerConfig, sourceIds: ReadonlySet<string | undefined>): ServerConfig {
  const rest = (lines: readonly Line[] = []): Line[] =>
    lines.map((line) => (sourceIds.has(line.sourceId) ? { text: line.substitute ?? '' } : line));
  const sites = config.sites
    .entries()
    .map(
      ([host, site]) =>
        [
          host,
          { ...site, serverId: undefined, lines: rest(site.lines), definitions: rest(site.definitions) },
        ] as const,
    );
  return { ...config, sites: new Map(sites) };
}
