import type { Program } from 'kube-weir';
import { greeter } from './greeter.ts';

export const program: Program = {
  name: 'greeter',
  config: { apiVersion: 'example.com/v1', kind: 'GreeterConfig' },
  reconcilers: [greeter],
};
