import { hash } from 'node:crypto';
import type { Expression, Template } from '../model/options.ts';

/** A file that the configuration names. */
export interface ConfigFile {
  readonly name: string;
  readonly content: string;
  /** For a host's certificate, in milliseconds since 1970. */
  readonly expiresAt?: number;
}

/** Bounds the time that one request can spend backtracking in one expression. */
export const MATCH_LIMIT = '(*LIMIT_MATCH=100000)';

/** One token on one line, whatever the text holds. Where NGINX expands `$`, the text must be a `Template`. */
export function quote(text: string): string {
  return `"${text.replace(/["\\\n]/g, (special) => (special === '\n' ? '\\n' : `\\${special}`))}"`;
}

const patternOf = ({ source, ignoresCase }: Expression): string =>
  `${MATCH_LIMIT}${ignoresCase ? '(?i)' : ''}${source}`;

export const regex = (expression: Expression): string => quote(patternOf(expression));

/** For the directives that take text, or an expression after `~`. */
export const textOrRegex = (value: Template | Expression): string =>
  quote(typeof value === 'string' ? value : `~${patternOf(value)}`);

export const onOff = (isOn: boolean | undefined): string => (isOn ? 'on' : 'off');

export const when = (condition: string, body: string): string => `if (${condition}) { ${body} }`;

export function endpoint(address: string, port: number): string {
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}

/** A name that changes with the content, so that equal things are shared and a change shows in the configuration. */
export function nameFor(content: string): string {
  return hash('sha256', content).slice(0, 32);
}

export function fileOf(content: string, extension: string): ConfigFile {
  return { name: `${nameFor(content)}.${extension}`, content };
}

/** Joins the directives that apply. */
export function directives(...parts: (string | false | 0 | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
