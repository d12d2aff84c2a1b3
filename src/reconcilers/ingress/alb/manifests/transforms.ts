import * as z from 'zod';
import { textValue } from '../../../../streams/index.ts';
import { canonicalTransforms } from '../canonical.ts';
import type { Transform } from '../model.ts';
import { json, type AlbAnnotations } from './annotations.ts';

const rewriteSchema = z
  .object({ rewrites: z.array(z.object({ regex: z.string().min(1), replace: z.string() })).min(1) })
  .transform(({ rewrites }) => ({
    Rewrites: rewrites.map(({ regex: Regex, replace: Replace }) => ({ Regex, Replace })),
  }));

const transformSchema = z
  .object({
    type: textValue.choice(['url-rewrite', 'host-header-rewrite']),
    urlrewriteconfig: rewriteSchema.optional(),
    hostheaderrewriteconfig: rewriteSchema.optional(),
  })
  .transform(({ type: Type, urlrewriteconfig, hostheaderrewriteconfig }): Transform =>
    Type === 'url-rewrite'
      ? { Type, UrlRewriteConfig: urlrewriteconfig }
      : { Type, HostHeaderRewriteConfig: hostheaderrewriteconfig },
  )
  .refine(
    (each) => each.UrlRewriteConfig ?? each.HostHeaderRewriteConfig,
    'lacks the configuration for its type',
  );

const transformsSchema = json(
  z
    .array(transformSchema)
    .refine((all) => new Set(all.map(({ Type }) => Type)).size === all.length, 'may have one of each type'),
);

export function transformsOf(annotations: AlbAnnotations, backend: string): Transform[] | undefined {
  return canonicalTransforms(annotations.get(`transforms.${backend}`, transformsSchema));
}
