import { isUtf8 } from 'node:buffer';
import { ConfigMap, defineIndex, Secret, type Kind, type KubeObject } from '../../streams/index.ts';
import type { AzureKeyVaultSecret } from './kind.ts';

/** A Secret or a ConfigMap. */
export type Output = KubeObject & Pick<Secret, 'type' | 'data'> & Pick<ConfigMap, 'binaryData'>;

/** An output's keys. Values are in base64, for a ConfigMap too. */
export type OutputData = ReadonlyMap<string, string>;

/** The field of `spec.output` that names an output. */
export type OutputField = 'secret' | 'configMap';

export const OUTPUT_FIELDS: readonly OutputField[] = ['secret', 'configMap'];
export const KINDS: Readonly<Record<OutputField, Kind<Output>>> = { secret: Secret, configMap: ConfigMap };

export interface OutputName {
  readonly field: OutputField;
  readonly namespace: string;
  readonly name: string;
}

/** The queue's key for an output, such as `secret/shop/database`. */
export function outputKey(field: OutputField, namespace: string | undefined, name: string): string {
  return `${field}/${namespace}/${name}`;
}

export function outputFromKey(key: string): OutputName {
  const [field, namespace = '', ...name] = key.split('/');
  return { field: field as OutputField, namespace, name: name.join('/') };
}

/** Finds resources by the keys of the outputs that they name. */
export const byOutput = defineIndex<AzureKeyVaultSecret>('output', ({ metadata, spec }) =>
  OUTPUT_FIELDS.flatMap((field) => {
    const name = spec.output?.[field]?.name;
    return name ? [outputKey(field, metadata.namespace, name.trim())] : [];
  }),
);

export function dataOf(field: OutputField, output: Output | undefined): OutputData {
  const entries = Object.entries(output?.data ?? {});
  if (field === 'secret') return new Map(entries);
  return new Map([
    ...entries.map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const),
    ...Object.entries(output?.binaryData ?? {}),
  ]);
}

/** The output with this data. A key that does not change stays where it is, in `data` or `binaryData`. */
export function withData(field: OutputField, output: Output, wanted: OutputData): Output {
  const current = dataOf(field, output);
  const unchanged = (values: Record<string, string> = {}): [string, string][] =>
    Object.entries(values).filter(([key]) => wanted.get(key) === current.get(key));
  const [data, binaryData] = [unchanged(output.data), unchanged(output.binaryData)];
  for (const [key, value] of wanted) {
    if (value === current.get(key)) continue;
    const bytes = Buffer.from(value, 'base64');
    if (field === 'secret') data.push([key, value]);
    else if (isUtf8(bytes)) data.push([key, bytes.toString()]);
    else binaryData.push([key, value]);
  }
  const unlessEmpty = (entries: [string, string][]): Record<string, string> | undefined =>
    entries.length > 0 ? Object.fromEntries(entries) : undefined;
  return { ...output, data: unlessEmpty(data), binaryData: unlessEmpty(binaryData) };
}
