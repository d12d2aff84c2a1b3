import { run as route } from './route.ts';

/** The route scenario with a Service for each host, so that no two hosts share a server in NGINX. */
export const run = (options) => route({ ...options, isDistinct: true });
