import * as z from 'zod';

/** Schemas for values that people type as text, in annotations, ConfigMaps and flags. Outer spaces never matter. */
export const textValue = {
  /** Any text. */
  string: z.string().trim(),

  /** As Go reads one: `true`, `t` or `1`, and `false`, `f` or `0`, in any letter case. */
  boolean: z
    .string()
    .trim()
    .pipe(
      z.stringbool({
        truthy: ['true', 't', '1'],
        falsy: ['false', 'f', '0'],
        error: 'must be true or false',
      }),
    ),

  /** A whole number within bounds. */
  integer(min: number, max: number): z.ZodType<number, string> {
    const message = `must be a whole number from ${min} to ${max}`;
    return z
      .string()
      .trim()
      .regex(/^[-+]?\d+$/, message)
      .transform(Number)
      .pipe(z.number().min(min, message).max(max, message));
  },

  /** One of some words in any letter case, given back as it is spelled in `words`. */
  choice<const T extends string>(words: readonly T[]): z.ZodType<T, string> {
    const spelled = (text: string): string =>
      words.find((word) => word.toLowerCase() === text.trim().toLowerCase()) ?? text;
    return z.string().transform(spelled).pipe(z.enum(words));
  },

  /** Items between commas, without blanks and repeats. `items` checks the whole list. */
  list<T>(items: z.ZodType<T, string[]>): z.ZodType<T, string> {
    const split = (text: string): string[] => [
      ...new Set(text.split(',').flatMap((each) => each.trim() || [])),
    ];
    return z.string().transform(split).pipe(items);
  },

  /** `key=value,key=value`, in which a backslash escapes a comma. */
  pairs: z.string().transform((text, context): Record<string, string> => {
    const entries = text.split(/(?<!\\),/).flatMap((each) => each.replaceAll('\\,', ',').trim() || []);
    return Object.fromEntries(
      entries.map((entry) => {
        const at = entry.indexOf('=');
        if (at < 1) context.addIssue(`"${entry.slice(0, 80)}" is not key=value`);
        return [entry.slice(0, at).trim(), entry.slice(at + 1).trim()];
      }),
    );
  }),

  /** JSON that `schema` checks. No message quotes the text. */
  json<T>(schema: z.ZodType<T>): z.ZodType<T, string> {
    const decoded = z.string().transform((text, context): unknown => {
      try {
        return JSON.parse(text);
      } catch {
        context.addIssue('is not valid JSON');
        return z.NEVER;
      }
    });
    return decoded.pipe(schema);
  },
};
