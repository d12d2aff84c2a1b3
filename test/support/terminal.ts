import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { toolPath } from './tools.ts';
import { cleanEnv, WEIR } from './weir-process.ts';

/** The flags below are those of util-linux's `script`. */
export const hasTerminal = process.platform === 'linux' && toolPath('script') !== undefined;

/** Runs a command of the built `weir` on a pseudo-terminal, and types `keys` once it has shown `prompt`. */
export async function answerOnTerminal(args, kubeconfig, prompt, keys) {
  const child = spawn(toolPath('script'), ['-qec', `"$NODE" "$WEIR" ${args.join(' ')}`, '/dev/null'], {
    env: cleanEnv({ NODE: process.execPath, WEIR, KUBECONFIG: kubeconfig }),
    timeout: 60_000,
  });
  let output = '';
  child.stdout.on('data', (chunk) => {
    const hadAsked = output.includes(prompt);
    output += chunk;
    if (!hadAsked && output.includes(prompt)) child.stdin.write(keys);
  });
  const [code] = await once(child, 'close');
  return { code, output };
}
