import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

interface Package {
  readonly name: string;
  readonly version: string;
  readonly license: string;
  /** Its licence and notice files. */
  readonly texts: readonly string[];
}

/** Writes an SBOM and the licence notices of every package that has code in the bundles, where no scanner sees it. */
export async function writeThirdParty(folder: string, bundles: readonly Metafile[]): Promise<void> {
  const folders = bundles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.entries(inputs))
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .flatMap(([path]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const found = await Promise.all([...new Set(folders)].map(readPackage));
  const packages = [...new Map(found.map((each) => [purlOf(each), each]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, each]) => each);
  await writeFile(join(folder, 'sbom.cdx.json'), `${JSON.stringify(sbomOf(packages), undefined, 2)}\n`);
  await writeFile(join(folder, 'THIRD-PARTY-NOTICES.txt'), noticesOf(packages));
}

async function readPackage(folder: string): Promise<Package> {
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  const { name, version, license } = JSON.parse(await read('package.json')) as Package;
  if (typeof license !== 'string') throw new Error(`${name} names no licence, so it cannot be bundled`);
  const files = (await readdir(folder)).filter((file) =>
    /^(licen[sc]e|copying|notice|copyright)/i.test(file),
  );
  const texts = await Promise.all(files.sort().map(read));
  // Some have their copyright line only at the end of their README.
  const readme = texts.length === 0 ? await read('README.md').catch(() => '') : '';
  return { name, version, license, texts: [...texts, ...(/^#+ licen[sc]e[^]*/im.exec(readme) ?? [])] };
}

function purlOf({ name, version }: Pick<Package, 'name' | 'version'>): string {
  return `pkg:npm/${name.replace('@', '%40')}@${version}`;
}

/** CycloneDX, without a time or a serial number, so that two builds give the same file. */
function sbomOf(packages: readonly Package[]): object {
  const component = ({ name, version, license }: Omit<Package, 'texts'>, type = 'library'): object => {
    const purl = purlOf({ name, version });
    return { type, 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
  };
  return {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: component(manifest, 'application') },
    components: packages.map((each) => component(each)),
    dependencies: [{ ref: purlOf(manifest), dependsOn: packages.map(purlOf) }],
  };
}

function noticesOf(packages: readonly Package[]): string {
  const entries = packages.map(({ name, version, license, texts }) => {
    const text = texts.map((each) => each.trim()).join('\n\n');
    return `${name} ${version} (${license})\n\n${text || `The package has no licence file. See https://spdx.org/licenses/${license}.html`}`;
  });
  const heading = `${manifest.name} ${manifest.version} contains code of these ${packages.length} packages.`;
  return `${[heading, ...entries].join(`\n\n${'-'.repeat(80)}\n`)}\n`;
}
