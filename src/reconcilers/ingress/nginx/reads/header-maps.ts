import { InputError, parse, type ConfigMap } from '../../../../streams/index.ts';
import { MAX_HEADERS } from '../dialects/complete.ts';
import { template } from '../dialects/template.ts';
import { settableHeader } from '../dialects/values.ts';
import type { Header } from '../model/options.ts';
import { literal } from '../model/variables.ts';
import { HEADER_MAP, NAMED_VARIABLE } from '../plan/limits.ts';

const USES = { text: template(), fastcgi: template('fastcgi') };

/** The headers, or FastCGI parameters, in a ConfigMap. Throws an `InputError`. */
export function headersIn(
  key: string,
  data: ConfigMap['data'],
  use: keyof typeof USES | 'literal',
): Header[] {
  const refuse = (why: string): never => {
    throw new InputError(`ConfigMap ${key} ${why}`);
  };
  if (!data) return refuse('does not exist');
  if (JSON.stringify(data).length > HEADER_MAP.bytes) refuse(`has more than ${HEADER_MAP.bytes} bytes`);
  if (Object.keys(data).length > MAX_HEADERS) refuse(`has more than ${MAX_HEADERS} keys`);
  const headers = Object.entries(data).map(([name, written]): Header => {
    // A long value is often written as a YAML block.
    const text = written
      .split('\n')
      .map((line) => line.trim())
      .join(' ')
      .trim();
    try {
      const value =
        use === 'literal'
          ? literal(parse(USES.text, text.replaceAll('$', '')) && text)
          : parse(USES[use], text);
      return { name: parse(settableHeader, name), value, always: true };
    } catch (error) {
      if (error instanceof InputError) refuse(`has a key ${name} that ${error.message}`);
      throw error;
    }
  });
  if (new Set(headers.flatMap(({ value }) => value.match(NAMED_VARIABLE) ?? [])).size > HEADER_MAP.variables)
    refuse(`reads more than ${HEADER_MAP.variables} different headers, cookies and arguments`);
  return headers;
}
