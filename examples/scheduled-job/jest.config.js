/** @type {import('jest').Config} */
export default {
  roots: ['test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'esnext' } }] },
  // The first run downloads etcd and kube-apiserver.
  testTimeout: 300_000,
};
