import { expect, test } from '@jest/globals';
import { decideSettings } from '../../../../src/reconcilers/ingress/nginx/plan/applied.ts';
import { ingressClass } from '../../../support/nginx.ts';

const exists = (name) => name === 'shop';
const last = { settings: { ingressClass: 'nginx', namespaces: ['shop', 'deleted'] }, classes: ['nginx'] };

test.each([
  [{ ingressClass: 'ngnix' }, 'no IngressClass named ngnix'],
  [{ namespaces: ['shpo'] }, 'namespace shpo does not exist'],
])('%j is held, and with nothing to fall back on NGINX waits', (wanted, why) => {
  const problems = [expect.stringContaining(why)];
  expect(decideSettings(wanted, [ingressClass()], exists, last)).toEqual({ applied: last, problems });
  expect(decideSettings(wanted, [ingressClass()], exists, undefined)).toEqual({ problems });
});

test('a class or namespace that was in use and is deleted holds up no edit', () => {
  const settings = { ...last.settings, allowExternalName: true };
  expect(decideSettings(settings, [], exists, last)).toEqual({
    applied: { settings, classes: ['nginx'] },
    problems: [expect.stringContaining('is still served')],
  });
});
