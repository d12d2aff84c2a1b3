import * as z from 'zod';
import {
  labelSelectorSchema,
  nameFromKey,
  namespaceNameSchema,
  parseSelector,
  referenceSchema,
  textValue,
  type Scope,
} from '../../streams/index.ts';

/** Charts pass flags with empty values, which mean "not set". */
export function unlessEmpty<Schema extends z.ZodType>(
  schema: Schema,
  read: (text: string) => unknown = (text) => text,
): z.ZodType<z.output<Schema> | undefined> {
  return z
    .preprocess(
      (text) => (typeof text === 'string' && text.trim() ? read(text.trim()) : undefined),
      schema.optional(),
    )
    .optional();
}

/** `NAMESPACE/NAME`. */
export const referenceFlag = unlessEmpty(
  z
    .custom((name) => (name as { namespace?: string }).namespace, 'must be NAMESPACE/NAME')
    .pipe(referenceSchema),
  nameFromKey,
);

/** The NGINX Ingress Controller's flags that select Ingresses and name its ConfigMap. */
export const nginxFlags = z.object({
  ingressClass: unlessEmpty(z.string()).meta({
    value: 'name',
    description: 'the NGINX Ingress class (default: nginx for status, every NGINX class for serving)',
  }),
  nginxConfigmaps: referenceFlag.meta({ value: 'namespace/name', description: "NGINX's ConfigMap" }),
  watchNamespace: unlessEmpty(textValue.list(z.array(namespaceNameSchema).min(1))).meta({
    value: 'names',
    description: 'only NGINX Ingresses in these comma-separated namespaces',
  }),
  watchNamespaceLabel: unlessEmpty(labelSelectorSchema, parseSelector).meta({
    value: 'selector',
    description: 'only NGINX Ingresses in namespaces with these labels',
  }),
});

export function settingsFromNginxFlags(
  flags: z.output<typeof nginxFlags>,
): Scope & { ingressClass?: string; configMap?: z.output<typeof referenceSchema> } {
  return {
    ingressClass: flags.ingressClass,
    configMap: flags.nginxConfigmaps,
    namespaces: flags.watchNamespace,
    namespaceSelector: flags.watchNamespaceLabel,
  };
}
