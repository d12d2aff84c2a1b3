import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import {
  createServer,
  type AddressInfo,
  type Server as TcpServer,
  type Socket as Connection,
} from 'node:net';
import * as dns from 'dns-packet';
import { sameData } from '../../../../streams/index.ts';
import type { Server } from '../config/upstreams.ts';
import { recordsOf, recordTypeOf, targetRecordsOf } from './dns-records.ts';

/** NGINX asks for all its names at once, and one socket's buffer holds only a few hundred queries. */
const SOCKETS = 16;
/** The size of NGINX's own buffer. It asks over TCP for anything longer. */
const MAX_UDP_BYTES = 4096;
/** NGINX sends a query again every 5 s, and this falls between two of those. */
const HOLD_MS = 29_000;
const SWEEP_MS = 500;
/** A message's id and counts come first, and then its question. */
const HEADER_BYTES = 12;
/** NGINX asks again a second after each answer, so it may be between two queries when a name changes. */
const RECENT_MS = 2500;

interface Name {
  server: Server;
  changedAt: number;
  /** The id of the last query that got its present addresses. */
  currentId?: number;
  /** Absent until the first answer. Otherwise the id of the query that got it. */
  answeredId?: number;
  /** NGINX has asked anew, which it does only once it has taken in an answer. */
  isConfirmed: boolean;
  readonly held: Set<Query>;
}

interface Query {
  readonly id: number;
  readonly question: dns.Question;
  readonly name: Name;
  readonly receivedAt: number;
  readonly reply: (message: Buffer) => void;
  readonly maxBytes: number;
}

/**
 * Answers NGINX's lookups of upstream servers, on loopback. A query for a name that has not changed lately is held
 * until it does, or for half a minute. So a change reaches NGINX at once, and names at rest cost little.
 */
export class Resolver {
  readonly #names = new Map<string, Name>();
  /** By their bytes. Most queries are ones that NGINX repeats, and decoding is the dearest part of those. */
  readonly #questions = new Map<string, dns.Question>();
  /** Oldest first. */
  readonly #held = new Set<Query>();
  readonly #listeners: (Socket | TcpServer)[] = [];
  readonly #connections = new Set<Connection>();
  readonly #sweep = setInterval(() => this.#answerOverdue(), SWEEP_MS).unref();
  /** A new worker lacks the changes that came after its master copied the old worker's addresses. */
  #reload = { from: Infinity, until: 0 };

  /** `127.0.0.1:port`, each for both UDP and TCP. */
  readonly addresses: string[] = [];

  static async start(): Promise<Resolver> {
    const resolver = new Resolver();
    try {
      while (resolver.addresses.length < SOCKETS) await resolver.#listen();
    } catch (error) {
      resolver.close();
      throw error;
    }
    return resolver;
  }

  /** Changes the addresses of a name that NGINX has. */
  update(server: Server): void {
    const name = this.#names.get(server.name);
    if (!name || sameData(name.server.addresses, server.addresses)) return;
    name.server = server;
    name.changedAt = performance.now();
    name.currentId = undefined;
    for (const query of name.held) this.#answer(query);
  }

  /** Before a load. `fresh` are the names of which NGINX will have no addresses. */
  beginLoad(fresh: readonly Server[]): void {
    const now = performance.now();
    this.#reload = { from: now - RECENT_MS, until: Infinity };
    for (const server of fresh)
      this.#names.set(server.name, { server, changedAt: now, isConfirmed: false, held: new Set() });
  }

  endLoad(): void {
    this.#reload.until = performance.now() + RECENT_MS;
  }

  hasAnswered(servers: readonly Server[]): boolean {
    return servers.every(({ name }) => this.#names.get(name)?.answeredId !== undefined);
  }

  /** Proof that NGINX has the addresses. It comes a second after the answer, or ten after an empty one. */
  hasConfirmed(servers: readonly Server[]): boolean {
    return servers.every(({ name }) => {
      const known = this.#names.get(name);
      return known?.isConfirmed || known?.server.addresses.length === 0;
    });
  }

  /** Other names get no answer, which leaves an old worker with the addresses that it has. */
  keepOnly(kept: ReadonlySet<string>): void {
    for (const name of this.#names.keys()) if (!kept.has(name)) this.#names.delete(name);
    for (const [bytes, { name }] of this.#questions) if (!kept.has(name)) this.#questions.delete(bytes);
  }

  close(): void {
    clearInterval(this.#sweep);
    this.#names.clear();
    for (const listener of this.#listeners) listener.close();
    for (const connection of this.#connections) connection.destroy();
  }

  async #listen(): Promise<void> {
    const tcp = createServer((connection) => this.#accept(connection)).listen(0, '127.0.0.1');
    await once(tcp, 'listening');
    const { port } = tcp.address() as AddressInfo;
    const udp = createSocket({
      type: 'udp4',
      recvBufferSize: 1 << 20,
      lookup: (address, _, done) => done(null, address, 4),
    });
    const listening = once(udp, 'listening');
    udp.bind(port, '127.0.0.1');
    try {
      await listening;
    } catch (error) {
      tcp.close();
      udp.close();
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return;
      throw error;
    }
    // NGINX sends a query again if its answer is lost, so no error here needs handling.
    for (const listener of [tcp, udp]) this.#listeners.push(listener.on('error', () => undefined));
    udp.on('message', (message, from) =>
      this.#receive(message, MAX_UDP_BYTES, (answer) => udp.send(answer, from.port, from.address)),
    );
    this.addresses.push(`127.0.0.1:${port}`);
  }

  /** Over TCP, each message follows its length. */
  #accept(connection: Connection): void {
    this.#connections.add(connection);
    connection
      .on('error', () => connection.destroy())
      .on('close', () => this.#connections.delete(connection));
    const reply = (answer: Buffer): void =>
      void connection.write(Buffer.concat([Buffer.of(answer.length >> 8, answer.length), answer]));
    let unread = Buffer.alloc(0);
    connection.on('data', (chunk: Buffer) => {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
        const end = 2 + unread.readUInt16BE();
        this.#receive(unread.subarray(2, end), Infinity, reply);
        unread = unread.subarray(end);
      }
    });
  }

  #receive(message: Buffer, maxBytes: number, reply: Query['reply']): void {
    const bytes = message.toString('latin1', HEADER_BYTES);
    const question = this.#questions.get(bytes) ?? decode(message).questions?.[0];
    if (!question) return;
    const id = message.readUInt16BE();
    const answers = targetRecordsOf(question);
    if (answers) return reply(dns.encode({ id, type: 'response', questions: [question], answers }));
    const name = this.#names.get(question.name);
    if (!name) return;
    this.#questions.set(bytes, question);
    const now = performance.now();
    const query = { id, question, name, receivedAt: now, reply, maxBytes };
    const recentFrom = Math.min(now - RECENT_MS, now < this.#reload.until ? this.#reload.from : Infinity);
    if (question.type === recordTypeOf(name.server)) name.isConfirmed ||= (name.answeredId ?? id) !== id;
    // A query that comes again must get only one answer.
    for (const each of name.held) if (each.id === id && each.question.type === question.type) return;
    const mayLackAddresses =
      name.currentId === undefined || name.currentId === id || name.changedAt >= recentFrom;
    // A query over TCP follows one that was just answered.
    if (!name.isConfirmed || mayLackAddresses || maxBytes === Infinity) return this.#answer(query);
    name.held.add(query);
    this.#held.add(query);
  }

  #answerOverdue(): void {
    const due = performance.now() - HOLD_MS;
    for (const query of this.#held) {
      if (query.receivedAt > due) break;
      this.#answer(query);
    }
  }

  #answer(query: Query): void {
    const { id, question, name, reply, maxBytes } = query;
    this.#held.delete(query);
    name.held.delete(query);
    if (this.#names.get(question.name) !== name) return;
    const header = { id, type: 'response' as const, questions: [question] };
    const answers = recordsOf(name.server, question);
    if (dns.encodingLength({ ...header, answers }) > maxBytes)
      return reply(dns.encode({ ...header, flags: dns.TRUNCATED_RESPONSE }));
    reply(dns.encode({ ...header, answers }));
    if (question.type !== recordTypeOf(name.server)) return;
    name.answeredId ??= id;
    name.currentId = id;
  }
}

function decode(message: Buffer): dns.Packet {
  try {
    return dns.decode(message);
  } catch {
    return {};
  }
}
