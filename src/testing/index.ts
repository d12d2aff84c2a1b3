export {
  controlPlaneTools,
  startControlPlane,
  type ControlPlane,
  type ControlPlaneOptions,
} from '../streams/control-plane/control-plane.ts';
export { freePorts, startDaemon, type Daemon } from '../streams/control-plane/daemon.ts';
export { collectionFrom, marbles, virtualClock } from './marbles.ts';
export { MemoryApi } from './memory-api.ts';
export { memoryCluster, memoryRuntime, reconcileOnce } from './memory-runtime.ts';
export { findProgram, obtain, type Toolset } from '../streams/control-plane/programs.ts';
export { TestClient, type MergePatch } from './client.ts';
export {
  deployOperator,
  type DeployedOperator,
  type DeployOperatorOptions,
} from './operator/deploy-operator.ts';
export { startOperator, type Operator, type StartOperatorOptions } from './operator/start-operator.ts';
export { diagramOf, matchers, type Marble, type MarbleMatchers } from './simulation/matchers.ts';
export type { LogLine, RecordedRun, RecordedWrite } from './simulation/recorder.ts';
export { simulate, type Fault, type SimulationOptions, type World } from './simulation/world.ts';
