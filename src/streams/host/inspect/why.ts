import type { Command } from 'commander';
import * as z from 'zod';
import { httpApi } from '../../api/http-api.ts';
import { loadKubeConfig } from '../../api/kubeconfig.ts';
import { asError } from '../../errors.ts';
import { namespaceNameSchema, objectNameSchema } from '../../objects/names.ts';
import { parse } from '../../objects/parse.ts';
import { createCluster } from '../../watch/cluster.ts';
import { addFlags } from '../flags.ts';
import type { Program } from '../program.ts';
import { DEBUG_ADDRESS, runFlags } from '../run.ts';
import { addressSchema, type Address } from '../serve.ts';
import { ask, askLeader } from './ask.ts';
import type { Question } from './explain.ts';
import { findLeaders } from './leaders.ts';
import type { Explanation } from './protocol.ts';
import { linesOf } from './why-text.ts';

const whyFlags = runFlags.pick({ kubeconfig: true }).extend({
  namespace: namespaceNameSchema
    .optional()
    .meta({ short: 'n', value: 'name', description: "the object's namespace (default: any)" }),
  configName: objectNameSchema
    .optional()
    .meta({ value: 'name', description: 'ask only the leader of this config (default: every leader)' }),
  debugAddress: addressSchema
    .optional()
    .meta({ value: 'host:port', description: 'ask the process there, instead of finding the leaders' }),
});
type Flags = z.output<typeof whyFlags>;

interface Answer {
  readonly from: string;
  readonly explanation: Explanation;
  readonly lines: readonly string[];
}

export function addWhyCommand(root: Command, program: Program): void {
  addFlags(root.command('why'), whyFlags)
    .description('show the recent reconciles of an object: their causes, writes and outcomes')
    .argument('<object>', 'KIND/NAME, KIND/NAMESPACE/NAME, or KIND followed by NAME')
    .argument('[name]')
    .action(async (object: string, name: string | undefined, rawFlags: object) => {
      const flags = parse(whyFlags, rawFlags);
      const question = questionFor(name ? `${object.trim()}/${name.trim()}` : object.trim(), flags.namespace);
      const answers = flags.debugAddress
        ? [await askAt(flags.debugAddress, question)]
        : await askLeaders(program, flags, question).catch(async (error: unknown) => {
            if (flags.kubeconfig || flags.configName) throw error;
            // This may be a standby's pod, a process without an election, or a port-forward that is already open.
            return [
              await askAt(parse(addressSchema, DEBUG_ADDRESS), question).catch(() =>
                Promise.reject(asError(error)),
              ),
            ];
          });
      for (const line of report(answers, question)) console.log(printable(line));
    });
}

function questionFor(object: string, namespace: string | undefined): Question {
  const [, kind, key] = /^([^/]+)\/(.+)$/.exec(object) ?? [];
  if (!kind || !key) throw new Error(`${object} is not KIND/NAME, such as ingress/shop`);
  if (namespace && key.includes('/') && !key.startsWith(`${namespace}/`))
    throw new Error(`${object} is not in the namespace ${namespace}`);
  return { kind, name: namespace && !key.includes('/') ? `${namespace}/${key}` : key };
}

async function askAt(address: Address, question: Question): Promise<Answer> {
  const { host = '127.0.0.1', port } = address;
  const from = `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const explanation = await ask(address, question).catch((cause: unknown) => {
    throw new Error(`no controller answers at ${from} (${asError(cause).message})`, { cause });
  });
  return { from, explanation, lines: linesOf(explanation) };
}

/** Throws unless at least one leader answers. */
async function askLeaders({ name }: Program, flags: Flags, question: Question): Promise<Answer[]> {
  const config = loadKubeConfig(flags.kubeconfig);
  const api = httpApi(() => config);
  const own = process.env.POD_NAMESPACE ?? config.getContextObject(config.currentContext)?.namespace;
  const found = await findLeaders(createCluster(api), name, [own ?? 'default', `${name}-system`]).finally(
    () => api.close(),
  );
  const leaders = found.filter(({ configName }) => (flags.configName ?? configName) === configName);
  if (leaders.length === 0)
    throw new Error(`no replica of ${name} holds a Lease: see whether its pods run, or pass --debug-address`);

  const problems: string[] = [];
  const answers = await Promise.all(
    leaders.map(async (leader): Promise<Answer | []> => {
      const from = `${leader.namespace}/${leader.replica}, the leader of ${leader.configName}`;
      try {
        const explanation = await askLeader(config, leader, question);
        return { from, explanation, lines: linesOf(explanation) };
      } catch (error) {
        problems.push(printable(`cannot ask ${from}: ${asError(error).message}`));
        return [];
      }
    }),
  );
  if (problems.length === leaders.length) throw new Error(problems.join('; '));
  for (const problem of problems) console.error(`${name}: ${problem}`);
  return answers.flat();
}

function report(answers: readonly Answer[], { kind, name }: Question): string[] {
  const explanations = answers.map(({ explanation }) => explanation);
  const isKnown = explanations.some(
    ({ keys, failures }) => keys.some(({ runs }) => runs.length > 0) || failures.length > 0,
  );
  const isWatched = explanations.some(({ isWatched }) => isWatched);
  const hint = isWatched
    ? 'It is watched: either it needed no work, or no section selects it.'
    : "No watch holds it: check its name, and the sections' namespaces and selectors.";
  return [
    ...(isKnown ? [] : [`No recent reconcile involved ${kind} ${name}. ${hint}`]),
    ...answers.flatMap(({ from, lines }) =>
      answers.length > 1 && lines.length > 0 ? [`From ${from}:`, ...lines] : lines,
    ),
    ...(explanations.some(({ leading }) => leading)
      ? []
      : ['This replica is a standby: ask the one that holds the Lease.']),
  ];
}

/** Messages quote users' text, which must not steer a terminal. */
function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, ' ');
}
