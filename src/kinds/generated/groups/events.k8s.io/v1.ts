// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { Builtin } from '../../../../streams/objects/builtin-kinds.ts';
import { defineKind, type Kind } from '../../../../streams/objects/kind.ts';

export type Event = Builtin<k8s.EventsV1Event>;
/** The built-in kind of `events.k8s.io/v1`, and the type of its objects. */
export const Event: Kind<Event> = /* @__PURE__ */ defineKind('events.k8s.io/v1', 'Event', 'events', 'Namespaced');
