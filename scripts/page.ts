import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { build, type Metafile } from 'esbuild';

/** Builds src/page into one HTML document, and writes the module `#page` that holds it. */
export async function buildPage(): Promise<Metafile> {
  const { outputFiles, metafile } = await build({
    entryPoints: ['src/page/main.tsx', 'src/page/style.css'],
    outdir: 'dist/page',
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
  const [script = '', style = ''] = ['.js', '.css'].map(
    (ending) => outputFiles.find(({ path }) => path.endsWith(ending))?.text,
  );
  const html = [
    '<!doctype html><html lang="en"><meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>Weir</title><link rel="icon" href="data:,"><style>${style}</style>`,
    `<body><script type="module">${script}</script>`,
  ].join('');
  const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const policy = `default-src 'none'; connect-src 'self'; img-src data:; script-src ${hash(script)}; style-src ${hash(style)}; frame-ancestors 'none'`;
  await writeFile(
    'dist/page.js',
    `export const html = ${JSON.stringify(html)};\nexport const contentSecurityPolicy = ${JSON.stringify(policy)};\n`,
  );
  return metafile;
}
