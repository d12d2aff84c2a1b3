import { expect, test } from '@jest/globals';
import { admit } from '../../../../src/reconcilers/ingress/groups/index.ts';
import { InputError } from '../../../../src/streams/index.ts';

const ingress = { metadata: { name: 'a', uid: '1' } };
const error = new InputError('bad port');
const last = { config: 'old', guards: ['auth=oidc'] };

test('an invalid Ingress keeps its last valid config while that is no less protected', () => {
  expect(admit(ingress, ['auth=oidc'], error, last)).toEqual({ ingress, error, active: last });
  expect(admit(ingress, [], error, last).active).toBe(last);
  expect(admit(ingress, ['auth=oidc', 'cidr=10/8'], error, last).active).toBeUndefined();
});

test('a valid Ingress replaces its last config', () => {
  expect(admit(ingress, [], 'new', last)).toEqual({ ingress, active: { config: 'new', guards: [] } });
});
