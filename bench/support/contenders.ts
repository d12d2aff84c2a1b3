import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { WEIR } from '../../test/support/weir-process.ts';
import { buildGoPeer, BUILT, launch } from './process.ts';

const PEERS = fileURLToPath(new URL('../peers/', import.meta.url));

/** They are bundled, as Weir is. The best of them counts. */
export const TYPESCRIPT_PEERS = ['client-node', 'fluent-client'];

export async function bundled(name, source = `${PEERS}${name}.js`) {
  const outfile = `${BUILT}${name}.mjs`;
  const banner = {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  };
  await build({
    entryPoints: [source],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    minify: true,
    // The fluent client finds a kind by the name of its class.
    keepNames: name === 'fluent',
    banner,
    logLevel: 'error',
  });
  return outfile;
}

/** Installed apart, so that Weir's own install does not carry it. */
function fluentPeer() {
  const folder = `${BUILT}fluent/`;
  cpSync(`${PEERS}fluent`, folder, { recursive: true });
  for (const file of ['job.js', 'fluent.js']) cpSync(PEERS + file, folder + file);
  if (!existsSync(`${folder}node_modules`))
    execFileSync('npm', ['install', '--loglevel=error', '--ignore-scripts'], {
      cwd: folder,
      stdio: 'ignore',
    });
  return `${folder}fluent.js`;
}

/** Ways to start each Ingress status controller that is to be had here, by name. All run as the administrator. */
export async function contendersFor({ kubeconfig }, wanted = process.env.WEIR_BENCH_ONLY?.split(',')) {
  const env = { KUBECONFIG: kubeconfig };
  const goPeer = (wanted?.includes('controller-runtime') ?? true) && buildGoPeer();
  const commands = {
    floor: [process.execPath, await bundled('floor')],
    'client-node': [process.execPath, await bundled('client-node')],
    'fluent-client': [process.execPath, await bundled('fluent', fluentPeer())],
  };
  const contenders = {
    weir: ({ elect = false } = {}) =>
      launch(
        WEIR,
        [
          'run',
          '--http-address=127.0.0.1:0',
          '--debug-address=127.0.0.1:0',
          `--enable-leader-election=${elect}`,
        ],
        {
          env,
          synced: /"state":"Running"/,
        },
      ),
    ...Object.fromEntries(
      Object.entries(commands).map(([name, [command, ...args]]) => [
        name,
        () => launch(command, args, { env }),
      ]),
    ),
    ...(goPeer && {
      'controller-runtime': ({ elect = false, selector = '' } = {}) =>
        launch(goPeer, [`-elect=${elect}`, `-selector=${selector}`], { env }),
    }),
  };
  return Object.fromEntries(Object.entries(contenders).filter(([name]) => wanted?.includes(name) ?? true));
}
