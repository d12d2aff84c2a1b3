/** The group of rules with no host, and of Ingresses with only a `defaultBackend`. */
export const ANY_HOST = '*';

/** The wildcard that covers a host. */
export const wildcardOf = (host: string): string => host.replace(/^[^.]+/, '*');
