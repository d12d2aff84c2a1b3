import { Option, type Command } from 'commander';
import type * as z from 'zod';
import { asError } from '../errors.ts';
import { parse } from '../objects/parse.ts';
import { textValue } from '../objects/text-value.ts';

/** A flag that is true by itself, and takes a value as `--flag=false`. */
export function switchFlag(description: string, byDefault = false): z.ZodType<boolean, string | undefined> {
  return textValue.boolean.default(byDefault).meta({ description, isSwitch: true });
}

/** Adds a flag for each field, unless the command has it already. `.meta({ value })` names its value in the help, and `short` is its one letter. */
export function addFlags(command: Command, flags: z.ZodObject): Command {
  for (const [key, schema] of Object.entries<z.ZodType>(flags.shape)) {
    const long = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    if (command.options.some((option) => option.long === long)) continue;
    const {
      description,
      isSwitch,
      short,
      value = 'value',
    } = (schema.meta() ?? {}) as { description?: string; isSwitch?: boolean; short?: string; value?: string };
    const option = new Option(
      `${short ? `-${short}, ` : ''}${long} ${isSwitch ? '[bool]' : `<${value}>`}`,
      description,
    );
    // Checked here as well, so that the message names the flag as it was typed.
    option.argParser((text) => {
      try {
        parse(schema, text);
        return text;
      } catch (error) {
        throw new Error(`${long} ${text}: ${asError(error).message}`, { cause: error });
      }
    });
    command.addOption(isSwitch ? option.preset('true') : option);
  }
  return command;
}

/** Go programs take `-flag` as well as `--flag`, and people bring their arguments along. */
export function withTwoDashes(args: readonly string[]): string[] {
  return args.map((arg) => (/^-[a-z][a-z-]+(=|$)/.test(arg) ? `-${arg}` : arg));
}
