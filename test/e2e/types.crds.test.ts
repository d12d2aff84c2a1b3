import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parseYamlDocuments, withoutStatus } from '../../src/streams/index.ts';
import { upstreamCrds } from '../support/sandbox.ts';
import { typeErrors } from '../support/typecheck.ts';
import { runWeir } from '../support/weir-process.ts';

const objectsIn = (files) => files.flatMap((file) => parseYamlDocuments(readFileSync(file, 'utf8')));

(upstreamCrds ? test : test.skip)(
  "other projects' CRDs give types that their examples have (needs WEIR_UPSTREAM_CRDS)",
  async () => {
    const files = globSync(join(upstreamCrds, '**/*.yaml'));
    const { code, stdout } = await runWeir(['types', ...files]);
    expect(code).toBe(0);
    const names = new Map(
      Array.from(stdout.matchAll(/defineKind<(\w+)>\("(.+?)", "(.+?)"/g), ([, name, apiVersion, kind]) => [
        `${apiVersion} ${kind}`,
        name,
      ]),
    );
    const served = objectsIn(files).flatMap(({ spec }) =>
      spec.versions
        .filter(({ served }) => served)
        .map(({ name }) => `${spec.group}/${name} ${spec.names.kind}`),
    );
    expect([...names.keys()].sort()).toEqual(served.sort());

    const writes = objectsIn(globSync(join(upstreamCrds, '../examples/**/*.yaml'))).flatMap((example) => {
      const name = names.get(`${example.apiVersion} ${example.kind}`);
      // The server ignores the status of a new object, and one example has a status that its CRD does not allow.
      return name ? `void write.create(kinds.${name}, ${JSON.stringify(withoutStatus(example))});` : [];
    });
    expect(writes.length).toBeGreaterThan(0);
    const program = `import type { Writer } from 'kube-weir';
      import * as kinds from './kinds.ts';
      declare const write: Writer;
      ${writes.join('\n')}`;
    expect(await typeErrors({ 'kinds.ts': stdout, 'program.ts': program })).toBe('');
  },
);
