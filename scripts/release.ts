// node scripts/release.ts TAG IMAGE FOLDER: writes the files of a release, with a chart that names IMAGE.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import manifest from '../package.json' with { type: 'json' };

const [tag, image, folder] = process.argv.slice(2);
const { version } = manifest;
if (!image || !folder) throw new Error('usage: node scripts/release.ts TAG IMAGE FOLDER');
if (tag !== `v${version}`)
  throw new Error(`the tag ${tag} is not that of package.json, which is v${version}`);

function copyEdited(from: string, to: string, pattern: RegExp, replacement: string): void {
  const text = readFileSync(from, 'utf8');
  if (text.search(pattern) < 0) throw new Error(`${from} has nothing like ${pattern}`);
  writeFileSync(to, text.replace(pattern, replacement));
}
const run = (command: string, ...args: string[]): unknown =>
  execFileSync(command, args, { stdio: 'inherit' });

mkdirSync(folder, { recursive: true });
run('npm', 'pack', '--loglevel=warn', '--pack-destination', folder);
for (const name of ['sbom.cdx.json', 'THIRD-PARTY-NOTICES.txt'])
  cpSync(join('dist/bin', name), join(folder, name));
copyEdited(
  'deploy/weir.yaml',
  join(folder, 'weir.yaml'),
  /image: kube-weir:\S+/g,
  `image: ${image}:${version}`,
);

{
  using chart = mkdtempDisposableSync(join(tmpdir(), 'weir-chart-'));
  cpSync('deploy/chart', chart.path, { recursive: true });
  copyEdited(
    'deploy/chart/values.yaml',
    join(chart.path, 'values.yaml'),
    /repository: \S+/,
    `repository: ${image}`,
  );
  run(
    'helm',
    'package',
    chart.path,
    `--version=${version}`,
    `--app-version=${version}`,
    `--destination=${folder}`,
  );
}
