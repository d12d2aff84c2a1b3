import * as z from 'zod';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const RULE = 'lower-case letters, digits and hyphens';

/** A DNS label, as the name of a Namespace must be. */
export const namespaceNameSchema = z
  .string()
  .max(63)
  .regex(new RegExp(`^${LABEL}$`), `must be ${RULE}`);

/** A DNS subdomain, as the names of most objects must be. */
export const objectNameSchema = z
  .string()
  .max(253)
  .regex(new RegExp(`^${LABEL}(\\.${LABEL})*$`), `must be ${RULE}, with dots between`);

/** Names a namespaced object in settings. */
export const referenceSchema = z.object({ namespace: namespaceNameSchema, name: objectNameSchema });
