import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { setGlobalProxyFromEnv } from 'node:http';
import { load } from 'js-yaml';
import { extract } from 'tar';
import { proxyEnv } from '../api/proxy.ts';
import type { ObtainOptions } from './programs.ts';

const INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';

interface ReleaseIndex {
  readonly releases: Record<string, Record<string, { hash: string; selfLink: string } | undefined>>;
}

/** Unpacks the newest envtest release of a minor version into `bin`, once its SHA-512 matches the index. */
export async function downloadEnvtest(
  minor: string,
  bin: string,
  { env, signal, progress }: ObtainOptions,
): Promise<void> {
  using proxy = new DisposableStack();
  proxy.defer(setGlobalProxyFromEnv(proxyEnv(env)));
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const { releases } = load(
    await (await get(env?.WEIR_ENVTEST_INDEX ?? INDEX, signal)).text(),
  ) as ReleaseIndex;
  const archive = Object.keys(releases)
    .filter((version) => version.startsWith(`v${minor}.`) && !version.includes('-'))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((version) => releases[version]?.[`envtest-${version}-${platform}.tar.gz`])
    .find(Boolean);
  if (!archive) throw new Error(`envtest has no ${minor} release for ${platform}`);

  progress?.(`Downloading ${archive.selfLink}`);
  const chunks: Uint8Array[] = [];
  const hash = createHash('sha512');
  let size = 0;
  for await (const chunk of ((await get(archive.selfLink, signal)).body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    hash.update(chunk);
    if (Math.floor(size / 1e7) < Math.floor((size += chunk.length) / 1e7))
      progress?.(`  ${Math.round(size / 1e6)} MB`);
  }
  if (hash.digest('hex') !== archive.hash) throw new Error(`${archive.selfLink} does not match its checksum`);

  await mkdir(bin, { recursive: true });
  // The programs are under controller-tools/envtest/.
  await extract({ input: chunks, cwd: bin, strip: 2 });
}

async function get(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: unknown) => {
    throw new Error(`cannot reach ${url}`, { cause: error });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}
