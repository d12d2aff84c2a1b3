import type { OpenApiSchema } from '../crd/open-api.ts';
import { translate } from '../crd/translate.ts';
import { unknownFields } from '../crd/unknown-fields.ts';
import { asError } from '../errors.ts';
import { parse } from '../objects/parse.ts';
import { commonSchema, sectionSchema, type Config } from './program.ts';
import type { Reconciler } from './reconciler.ts';

/** What the flags say of one reconciler. */
export interface Base {
  readonly flags: Record<string, unknown>;
  readonly enabled?: boolean;
  readonly required?: boolean;
  readonly settings: Record<string, unknown>;
  /** The API server refuses most unknown fields of a section, but keeps those that no CEL rule can count. */
  readonly unknownFieldsIn: (section: unknown) => string[];
}

/** What a section runs on. */
export interface Decision {
  /** Absent: it does not run. */
  readonly active?: {
    readonly settings: Record<string, unknown>;
    readonly concurrency: number;
    readonly dryRun: boolean;
  };
  /** The section, as written, that those settings came from. */
  readonly lastGood?: unknown;
  /** Why the section in the spec is not the one in use. */
  readonly error?: string;
}

/** Throws if the flags are bad, so that the process stops at once rather than running on a guess. */
export function baseFrom(
  reconciler: Reconciler,
  rawFlags: object,
  namespace: string,
  alwaysOn = false,
): Base {
  const flags = reconciler.flags ? parse(reconciler.flags, rawFlags) : {};
  const { enabled: byFlag, required, settings = {} } = reconciler.fromFlags?.(flags, namespace) ?? {};
  const enabled = alwaysOn || byFlag;
  let schema: OpenApiSchema | undefined;
  const base: Base = {
    unknownFieldsIn: (section) => {
      if (section === undefined) return [];
      schema ??= translate(reconciler.section, sectionSchema(reconciler), false).openApi;
      return unknownFields(section, schema, reconciler.section);
    },
    flags,
    enabled,
    required,
    settings: Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
  };
  try {
    if (enabled) parse(reconciler.settings, base.settings);
  } catch (error) {
    const cure = alwaysOn ? ': give it a default or a flag, or give the program a config resource' : '';
    throw new Error(`${alwaysOn ? `${reconciler.section}.` : ''}${asError(error).message}${cure}`, {
      cause: error,
    });
  }
  return base;
}

/** A bad edit leaves the section on its last good settings: those in memory, else those kept in status. */
export function decide(
  reconciler: Reconciler,
  base: Base,
  previous: Decision | undefined,
  config: Config | undefined,
): Decision {
  const tryOut = (section: unknown): Decision => {
    if (section === undefined && !base.enabled) return {};
    try {
      const merged = { ...base.settings, ...(section as object | undefined) };
      const { concurrency, dryRun, ...own } = merged as Record<string, unknown>;
      const common = parse(commonSchema(reconciler), { concurrency, dryRun });
      return { active: { settings: parse(reconciler.settings, own), ...common }, lastGood: section };
    } catch (error) {
      return { error: asError(error).message };
    }
  };
  const written = config?.spec?.[reconciler.section];
  const [unknown] = base.unknownFieldsIn(written);
  const wanted = unknown ? { error: `${unknown} is not a known field` } : tryOut(written);
  if (wanted.error === undefined) return wanted;
  return {
    ...tryOut(previous ? previous.lastGood : config?.status?.lastGood?.[reconciler.section]),
    error: wanted.error,
  };
}
