import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

test('simulate works under Vitest', () => {
  const args = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--config=test/testing/vitest.config.ts',
    '--configLoader=native',
  ];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    encoding: 'utf8',
    env: { ...process.env, NO_COLOR: '1' },
    timeout: 100_000,
  });
  expect(stdout + stderr).toMatch(/Tests +\d+ passed/);
  expect(status).toBe(0);
});
