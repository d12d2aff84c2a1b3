import { chmod, cp, mkdir, rm } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';
import { buildPage } from './page.ts';
import { writeThirdParty } from './third-party.ts';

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

/** An `import` of a built-in module evaluates all its lazy exports: for `node:http` that loads the whole of `fetch`. */
const lazyBuiltins: Plugin = {
  name: 'lazy-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^(node:)?(http|crypto|util|fs|net|tls|stream)$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

/** KubeConfig needs its SOCKS agent only for such a proxy, so that is a file of its own, which loads on first use. */
const SOCKS_AGENT = 'socks-proxy-agent';
const LAZY_EXPORTS: Readonly<Record<string, string>> = {
  [SOCKS_AGENT]: `export function SocksProxyAgent(...args) { return new (require('./${SOCKS_AGENT}.js').SocksProxyAgent)(...args); }`,
  // Only the generated clients use this one.
  socks: 'export const SocksClient = undefined;',
};
const lazySocks: Plugin = {
  name: 'lazy-socks',
  setup(bundler) {
    bundler.onResolve({ filter: /^(socks|socks-proxy-agent)$/ }, ({ path, importer }) =>
      importer.includes('client-node/dist/') ? { path, namespace: 'lazy' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: LAZY_EXPORTS[path],
      resolveDir: '.',
    }));
  },
};

await rm('dist/bin', { recursive: true, force: true });
await mkdir('dist', { recursive: true });
const page = await buildPage();
const { metafile } = await build({
  entryPoints: { weir: 'src/app/bin.ts', [SOCKS_AGENT]: SOCKS_AGENT },
  external: [`./${SOCKS_AGENT}.js`],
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
  metafile: true,
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  plugins: [dropUnusedClients, lazyBuiltins, lazySocks],
  logLevel: 'warning',
});
await writeThirdParty('dist/bin', [metafile, page]);
await chmod('dist/bin/weir.js', 0o755);
// What `weir init` writes.
await cp('examples/greeter', 'dist/bin/template', {
  recursive: true,
  filter: (path) => !/(node_modules|dist|package-lock\.json)$/.test(path),
});
