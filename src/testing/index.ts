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
