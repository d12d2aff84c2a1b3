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

test('a class of ingress-nginx is served only while it is named, and keeps its dialect when it is deleted', () => {
  const classes = [ingressClass('nginx', 'k8s.io/ingress-nginx')];
  const { applied } = decideSettings({ ingressClass: 'nginx' }, classes, exists, undefined);
  expect(applied).toMatchObject({ classes: ['nginx'], dialect: 'ingress-nginx' });
  expect(decideSettings(applied.settings, [], exists, applied).applied).toEqual(applied);
  expect(decideSettings({}, classes, exists, applied)).toEqual({
    applied: { settings: {}, classes: [] },
    problems: [expect.stringContaining('name it in ingressClass')],
  });
});
