import { run as route } from './route.ts';

/** The route scenario with typical annotations of ingress-nginx on every host. Traefik runs only with its throttle off. */
export const run = (options) => route({ ...options, isAnnotated: true });
