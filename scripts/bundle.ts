import { chmod, rm } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';

/** KubeConfig imports the generated clients and their transport, which Weir never calls. Unused, they are dropped. */
const dropUnusedClients: Plugin = {
  name: 'drop-unused-clients',
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|undici)$/ }, ({ path, importer }) =>
      importer.endsWith('client-node/dist/config.js') ? { path, namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({
      contents:
        'export const createConfiguration = undefined, ServerConfiguration = undefined, Agent = undefined, ProxyAgent = undefined;',
    }));
  },
};

await rm('dist/bin', { recursive: true, force: true });
await build({
  entryPoints: { weir: 'src/app/bin.ts' },
  outdir: 'dist/bin',
  bundle: true,
  // What is imported on demand, such as a cloud SDK, stays in files of its own.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  mainFields: ['module', 'main'],
  // Under Node's own condition RxJS resolves to ES5 CommonJS, which is slower and cannot be shaken.
  alias: { rxjs: './node_modules/rxjs/dist/esm/index.js' },
  minify: true,
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  plugins: [dropUnusedClients],
  logLevel: 'warning',
});
await chmod('dist/bin/weir.js', 0o755);
