import * as yaml from 'js-yaml';
import { InputError, parseYamlDocuments } from '../../../streams/index.ts';

// Unlike in a manifest, an unquoted `no` or `0644` is text here, because it can be a name or a password.
const schema = yaml.YAML11_SCHEMA.withTags(
  yaml.boolCoreTag,
  yaml.legacyMapTag,
  [yaml.intCoreTag, yaml.floatCoreTag, yaml.timestampTag].map((tag) => ({ ...tag, implicit: false })),
);

/** The first document in a kubeconfig. No error quotes the text. */
export function parseKubeconfigYaml(source: string): unknown {
  try {
    return parseYamlDocuments(source, { schema, json: true })[0];
  } catch {
    throw new InputError('it is not valid YAML');
  }
}
