import { controlPlaneTools, findProgram, obtain } from '../../src/testing/index.ts';

const conda = (name, program, ...condaPackages) => ({ name, programs: [program], condaPackages });

export const toolsets = [
  controlPlaneTools,
  conda('moto', 'moto_server', 'moto', 'flask', 'flask-cors'),
  conda('nginx', 'nginx', 'nginx'),
  conda('helm', 'helm', 'kubernetes-helm'),
  conda('lua', 'lua', 'lua'),
];

const benchmarkToolsets = [conda('traefik', 'traefik', 'traefik')];

/** The path of a program on the PATH or in the cache, or undefined. */
export function toolPath(program) {
  return [...toolsets, ...benchmarkToolsets].map((toolset) => findProgram(program, toolset)).find(Boolean);
}

/** Like `toolPath`, but installs the program first if it can. */
export async function obtainTool(program) {
  const toolset = [...toolsets, ...benchmarkToolsets].find(({ programs }) => programs.includes(program));
  if (toolset) await obtain(toolset).catch((error) => console.error(error.message));
  return toolPath(program);
}
