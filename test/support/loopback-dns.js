// Preloaded into a process under test: every host name resolves to 127.0.0.1, and no query leaves the machine.
import dns from 'node:dns';

const { lookup } = dns;
dns.lookup = (_host, ...rest) => lookup('127.0.0.1', ...rest);
