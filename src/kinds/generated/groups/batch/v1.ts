// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type CronJob = Builtin<k8s.V1CronJob>;
/** The built-in kind of `batch/v1`, and the type of its objects. */
export const CronJob: Kind<CronJob> = /* @__PURE__ */ defineKind('batch/v1', 'CronJob', 'cronjobs', 'Namespaced');

export type Job = Builtin<k8s.V1Job>;
/** The built-in kind of `batch/v1`, and the type of its objects. */
export const Job: Kind<Job> = /* @__PURE__ */ defineKind('batch/v1', 'Job', 'jobs', 'Namespaced');
