import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { dump } from 'js-yaml';
import { typeErrors } from '../support/typecheck.ts';
import { cleanEnv, WEIR } from '../support/weir-process.ts';

const cwd = mkdtempSync(join(tmpdir(), 'weir-types-'));
afterAll(() => rmSync(cwd, { recursive: true }));

const types = (input, args = ['-']) =>
  spawnSync(process.execPath, [WEIR, 'types', ...args], { input, cwd, env: cleanEnv(), encoding: 'utf8' });
const yaml = (...documents) => documents.map((document) => dump(document)).join('---\n');

const string = { type: 'string' };
const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const version = (name, spec, rest = {}) => ({
  name,
  served: true,
  storage: name === 'v1',
  schema: { openAPIV3Schema: object({ metadata: { type: 'object' }, spec }, { required: ['spec'] }) },
  ...rest,
});
function crd(kind, versions = [version('v1', string)], group = 'example.com') {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}
const exported = (text) => Array.from(text.matchAll(/^export const (\w+)/gm), ([, name]) => name);

test('every shape of schema gets its type', async () => {
  const port = object(
    { port: { type: 'integer' }, protocol: { ...string, default: 'TCP' } },
    { required: ['port'] },
  );
  const spec = object(
    {
      size: {
        ...string,
        enum: ['small', 'it\'s "large"'],
        description: 'Ends */ export const leaked = 1; /*',
      },
      replicas: { type: 'integer', default: 1, description: '@ts-expect-error' },
      levels: { type: 'array', items: { type: 'integer', enum: [-1, 1, null], nullable: true } },
      target: { 'x-kubernetes-int-or-string': true, anyOf: [{ type: 'integer' }, string] },
      ports: { type: 'object', additionalProperties: { type: 'array', items: port } },
      values: object({ known: { type: 'boolean' } }, { 'x-kubernetes-preserve-unknown-fields': true }),
      anything: { 'x-kubernetes-preserve-unknown-fields': true, description: 'One\r\n@ts-ignore\u2028two' },
      note: { ...string, nullable: true },
      empty: { type: 'object' },
      manifest: object(
        {},
        { 'x-kubernetes-embedded-resource': true, 'x-kubernetes-preserve-unknown-fields': true },
      ),
      'a-b': object({ '3 "d"': string }),
      aB: object({ class: string, constructor: { type: 'number' } }, { required: ['constructor'] }),
      input: object({ 名前: object({ '': string }) }),
    },
    { required: ['size', 'replicas'] },
  );
  const widget = crd('Widget', [version('v1beta1', string, { deprecated: true }), version('v1', spec)]);
  const odd = ['Kind', 'Record', 'Partial', 'WidgetSpec', 'class', 'my-kind'].map((kind) => crd(kind));
  const { stdout, status } = types(yaml(widget, ...odd));
  expect(status).toBe(0);
  expect(stdout).toContain('/** Ends *\\/ export const leaked = 1; /* */');
  expect(stdout).toContain('/** @deprecated */\nexport const WidgetV1beta1 ');

  const program = `
    import type { Writer } from 'kube-weir';
    import { Class, Kind, MyKind, Widget, WidgetSpec, WidgetV1beta1, type WidgetInput } from './kinds.ts';
    type Same<A, B> = [A, B] extends [B, A] ? true : false;
    type Spec = Widget['spec'];
    const checks: [
      Same<Spec['size'], 'small' | 'it\\'s "large"'>,
      Same<Spec['replicas'], number>,
      Same<WidgetInput['spec']['replicas'], number | undefined>,
      Same<Spec['levels'], (-1 | 1 | null)[] | undefined>,
      Same<Spec['target'], number | string | undefined>,
      Same<Spec['ports'], Record<string, { port: number; protocol: string }[]> | undefined>,
      Same<Spec['anything'], unknown>,
      Same<Spec['note'], string | null | undefined>,
      Same<Spec['a-b'], { '3 "d"'?: string } | undefined>,
      Same<(WidgetV1beta1 | WidgetSpec | Kind | Class | MyKind)['spec'], string>,
    ] extends true[] ? true : false = true;

    declare const write: Writer;
    declare const widget: Widget;
    const metadata = { name: 'a' };
    void write.create(Widget, widget);
    void write.create(Widget, {
      metadata,
      spec: {
        size: 'small',
        ports: { web: [{ port: 80 }] },
        values: { known: true, other: [1] },
        empty: {},
        manifest: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { labels: {} }, data: {} },
      },
    });
    // @ts-expect-error The size is required.
    void write.create(Widget, { metadata, spec: {} });
    // @ts-expect-error An embedded resource has a kind.
    void write.create(Widget, { metadata, spec: { size: 'small', manifest: { apiVersion: 'v1' } } });
  `;
  expect(await typeErrors({ 'kinds.ts': stdout, 'program.ts': program })).toBe('');
});

test('served versions are named, and kinds of one name are told apart by group', () => {
  const versions = [version('v1', string, { served: false }), version('v2', string), version('v3', string)];
  const databases = ['sql.aws.io', 'sql.gcp.io', '3scale.net'].map((group) => crd('Db', undefined, group));
  const { stdout, stderr } = types(
    yaml(crd('Old', versions), crd('Gone', versions.slice(0, 1)), ...databases),
  );
  expect(exported(stdout)).toEqual(['_3scaleDb', 'SqlAwsDb', 'SqlGcpDb', 'Old', 'OldV3']);
  expect(stdout).toContain('defineKind<Old>("example.com/v2", "Old", "olds", "Namespaced")');
  expect(stderr).toContain('Db of sql.aws.io is exported as SqlAwsDb');
  expect(stderr).toContain('passed over gones.example.com, which serves no version');
});

test('lists, JSON, repeats and other objects give the same module', () => {
  const [a, b] = [crd('A'), crd('B')];
  const { stdout } = types(yaml(a, b));
  expect(exported(stdout)).toEqual(['A', 'B']);

  const items = [{ metadata: a.metadata, spec: a.spec }];
  writeFileSync(join(cwd, 'a.json'), JSON.stringify({ ...a, kind: 'CustomResourceDefinitionList', items }));
  const list = { kind: 'List', items: [b, { kind: 'Service' }, a] };
  expect(types(`\uFEFF${yaml(list, null)}`, ['-', 'a.json', '--output', 'out.ts'])).toMatchObject({
    status: 0,
    stdout: '',
    stderr: 'note: standard input: passed over 1 Service\n',
  });
  expect(readFileSync(join(cwd, 'out.ts'), 'utf8')).toBe(stdout);
});

test.each([
  ['a missing file', '', 'missing.yaml: ENOENT', 'missing.yaml'],
  ['the output as input', '', 'would overwrite the input', 'kept.ts'],
  [
    'no CRD',
    yaml({ kind: 'Service' }),
    'found no CustomResourceDefinition; standard input: passed over 1 Service',
  ],
  ['broken YAML', 'a: 1\nb: [\nc', /standard input: .*\(3:\d+\)/],
  ['UTF-16', Buffer.from('\uFEFFa: 1', 'utf16le'), 'is not UTF-8'],
  [
    'an old CRD',
    yaml({ ...crd('A'), apiVersion: 'apiextensions.k8s.io/v1beta1' }),
    'must be apiextensions.k8s.io/v1',
  ],
  [
    'an unknown type',
    yaml(crd('A', [version('v1', { type: 'text' })])),
    /as\.example\.com: .*properties\.spec\.type/,
  ],
  ['two definitions', yaml(crd('A'), crd('A', [version('v2', string)])), 'as.example.com is defined twice'],
])('%s is one line, and leaves the output alone', (...[, input, message, file = '-']) => {
  writeFileSync(join(cwd, 'kept.ts'), 'kept');
  const { status, stderr } = types(input, [file, '--output', 'kept.ts']);
  expect(stderr).toMatch(/^weir: .*\n$/);
  expect(stderr).toMatch(message);
  expect([status, readFileSync(join(cwd, 'kept.ts'), 'utf8')]).toEqual([1, 'kept']);
});
