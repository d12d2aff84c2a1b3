export { durationSchema } from '../streams/host/duration.ts';
export * from './generated/kinds.ts';
export * from './generated/schemas.ts';
export { labelSelectorSchema, tolerationsSchema } from './schemas.ts';
