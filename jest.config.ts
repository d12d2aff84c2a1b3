import type { Config } from 'jest';

const config: Config = {
  roots: ['test', 'examples'],
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'esnext' } }] },
  // The examples import the package by name.
  moduleNameMapper: {
    '^kube-weir$': '<rootDir>/src/streams/index.ts',
    '^kube-weir/kinds$': '<rootDir>/src/kinds/index.ts',
    '^kube-weir/kinds/(.+)$': '<rootDir>/src/kinds/generated/groups/$1.ts',
    '^kube-weir/testing$': '<rootDir>/src/testing/index.ts',
  },
  globalSetup: './test/support/global-setup.js',
  // The end-to-end suites spend much of their time waiting, so every core gets a worker.
  maxWorkers: '100%',
  testTimeout: 120_000,
};

export default config;
