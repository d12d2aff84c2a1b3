// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
export { CustomResourceDefinition } from '../../../../streams/objects/builtin-kinds.ts';
