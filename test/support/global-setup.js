import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

// Once, before the workers start, so that they neither race to install nor time out waiting.
export default function globalSetup() {
  const script = fileURLToPath(new URL('obtain-tools.ts', import.meta.url));
  execFileSync(process.execPath, [script], { stdio: 'inherit' });
}
