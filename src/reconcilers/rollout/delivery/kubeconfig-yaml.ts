import * as yaml from 'js-yaml';
import { InputError } from '../../../streams/index.ts';

// Unlike in a manifest, an unquoted `no` or `0644` is text here, because it can be a name or a password.
const schema = yaml.YAML11_SCHEMA.withTags(
  yaml.boolCoreTag,
  yaml.legacyMapTag,
  [yaml.intCoreTag, yaml.floatCoreTag, yaml.timestampTag].map((tag) => ({ ...tag, implicit: false })),
);

/** Over all attempts, so that no Secret can keep the process busy. */
const MAX_PARSED_CHARACTERS = 2_000_000;

/** The first document in a kubeconfig. No error quotes the text. */
export function parseKubeconfigYaml(source: string): unknown {
  for (let text = source, parsed = 0; parsed < MAX_PARSED_CHARACTERS; parsed += text.length) {
    try {
      return yaml.loadAll(text, { schema, json: true }).find((document) => document !== null);
    } catch (error) {
      if (!(error instanceof yaml.YAMLException) || error.reason !== 'deficient indentation') break;
      // Inside brackets and quotes, indentation has no meaning and kubectl accepts any. js-yaml wants enough.
      const lineStart = text.lastIndexOf('\n', (error.mark?.position ?? 0) - 1) + 1;
      text = text.slice(0, lineStart) + ' '.repeat(16) + text.slice(lineStart);
    }
  }
  throw new InputError('it is not valid YAML');
}
