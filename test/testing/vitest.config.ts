import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/testing/*.vitest.ts'], cache: false } });
