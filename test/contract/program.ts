import * as z from 'zod';
import {
  defineCustomKind,
  defineReconciler,
  InputError,
  listMap,
  mutating,
  validating,
  withMetadata,
  withVersion,
} from '../../src/streams/index.ts';
import { NEVER } from 'rxjs';

const names = (kind) => ({ kind, plural: `${kind.toLowerCase()}s`, scope: 'Namespaced' });

export const Widget = defineCustomKind({
  ...names('Widget'),
  apiVersion: 'contract.test/v1',
  schema: z.object({
    spec: z.object({
      size: z.int().min(1).max(9).default(3),
      colour: z.enum(['red', 'blue']).optional(),
      code: z
        .string()
        .regex(/^[a-z]+$/)
        .max(4)
        .optional(),
      note: z.string().nullable().optional(),
      tags: z.array(z.string()).max(2).optional(),
      parts: listMap(z.object({ name: z.string(), count: z.int().default(1) }), 'name').optional(),
      limits: z.object({ cpu: z.int().optional(), disk: z.int().optional() }).optional(),
      extra: z.looseObject({}).optional(),
    }),
    status: z.object({ phase: z.string().optional(), seen: z.int().optional() }).optional(),
  }),
});

const guest = (version, field) =>
  defineCustomKind({
    ...names('Guest'),
    apiVersion: `contract.test/${version}`,
    schema: z.object({
      spec: z.object({ [field]: z.string().refine((name) => name !== 'x', 'is too short') }),
    }),
  });
export const GuestV2 = guest('v2', 'fullName');
export const Guest = withVersion(guest('v1', 'name'), GuestV2, {
  toStorage: ({ spec }) => ({ spec: { name: spec.fullName } }),
  fromStorage: ({ spec }) => ({ spec: { fullName: spec.name } }),
});

/** It has kinds and webhooks, and reconciles nothing. */
export const program = {
  name: 'contract',
  reconcilers: [
    defineReconciler({
      section: 'contract',
      summary: 'Serves webhooks.',
      settings: z.object({}),
      rules: [],
      crds: { family: 'contract', kinds: [Widget, Guest] },
      webhooks: [
        mutating(Guest, (object, { userInfo }) =>
          withMetadata(object, { labels: { by: userInfo.username } }),
        ),
        validating(Guest, ({ spec }, { old, warn }) => {
          if (spec.name === 'mallory') throw new InputError('spec.name: is not welcome');
          if (spec.name === 'bug') throw new Error('a mistake');
          if (old && old.spec.name !== spec.name) warn('renamed');
        }),
        validating(
          Guest,
          () => {
            throw new InputError('is kept');
          },
          { operations: ['DELETE'], selector: { matchLabels: { keep: 'true' } } },
        ),
      ],
      run: () => NEVER,
    }),
  ],
};
