/** A structural OpenAPI schema, as a CRD holds it. */
export interface OpenApiSchema {
  type?: string;
  nullable?: boolean;
  enum?: unknown[];
  properties?: Record<string, OpenApiSchema>;
  required?: string[];
  items?: OpenApiSchema;
  additionalProperties?: OpenApiSchema;
  anyOf?: OpenApiSchema[];
  allOf?: OpenApiSchema[];
  [keyword: string]: unknown;
}

export const PRESERVE = 'x-kubernetes-preserve-unknown-fields';
export const INT_OR_STRING = 'x-kubernetes-int-or-string';
export const VALIDATIONS = 'x-kubernetes-validations';

/** Where in a schema its translation is, and what becomes of the parts that a CRD cannot say. */
export interface Site {
  readonly path: string;
  /** Notes a check that only running the zod schema can enforce. */
  readonly defer: (what: string) => void;
  /** Throws, for a shape that no Kubernetes object can have. */
  readonly refuse: (what: string) => never;
}
