import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { buildSync } from 'esbuild';
import * as library from 'kube-weir';
import * as kinds from 'kube-weir/kinds';
import * as batch from 'kube-weir/kinds/batch/v1';
import * as events from 'kube-weir/kinds/events.k8s.io/v1';
import * as libraryKinds from '../../src/streams/objects/builtin-kinds.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const node = (input) =>
  execFileSync(process.execPath, ['--input-type=module'], { input, cwd: ROOT, encoding: 'utf8' });

/** The URLs of the modules that a new process loads for some code. */
const loadedBy = (code) =>
  node(`
    import { registerHooks } from 'node:module';
    registerHooks({ resolve(...args) { const found = args[2](args[0], args[1]); console.log(found.url); return found; } });
    ${code}`);

test("the library's kinds are the very same values", () => {
  for (const name of Object.keys(libraryKinds)) expect(kinds[name]).toBe(library[name]);
  expect(batch.Job).toBe(kinds.Job);
});

test('a name that two kinds have goes to the core group, and to the preferred version', () => {
  expect([kinds.Event.group, kinds.EventsEvent.group]).toEqual(['', 'events.k8s.io']);
  expect([kinds.HorizontalPodAutoscaler.version, kinds.HorizontalPodAutoscalerV1.version]).toEqual([
    'v2',
    'v1',
  ]);
  expect(events.Event).toBe(kinds.EventsEvent);
});

test('the definitions are read only when a schema is used, and the client never', () => {
  const imported = `const { Job, podSpecSchema } = await import('./src/kinds/index.ts');`;
  expect(loadedBy(imported)).toContain('batch/v1.ts');
  expect(loadedBy(imported)).not.toMatch(/definitions\.json|client-node/);
  expect(loadedBy(`${imported} podSpecSchema.unwrap();`)).toContain('definitions.json');
});

test('a group loads alone', () => {
  const urls = loadedBy(`await import('./src/kinds/generated/groups/batch/v1.ts');`).trim().split('\n');
  expect(urls.map((url) => url.replace(/.*\/src\//, ''))).toEqual([
    'kinds/generated/groups/batch/v1.ts',
    'streams/objects/kind.ts',
  ]);
});

test('the schemas survive a bundler', () => {
  const contents = `
    import { probeSchema } from './src/kinds/index.ts';
    console.log(Object.keys(probeSchema.unwrap().meta().openApiSchema.properties).join());`;
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    format: 'esm',
    platform: 'node',
    write: false,
  });
  expect(node(outputFiles[0].text)).toContain('httpGet');
});
