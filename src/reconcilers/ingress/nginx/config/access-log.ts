import type { Globals } from '../model/globals.ts';
import { quote } from './syntax.ts';

export const ACCESS_LOG = 'access.log';
export const ERROR_LOG = 'error.log';

/** What metrics need comes first, so that it is read without parsing the rest. */
const COUNTED = [
  '"route":"$weir_route"',
  '"method":"$request_method"',
  // A status may have leading zeros, which a JSON number may not.
  '"status":"$status"',
  '"request_time":$request_time',
  '"request_length":$request_length',
  '"bytes_sent":$bytes_sent',
];

/** The query and all credentials are left out. */
const FIELDS = [
  ...COUNTED,
  '"time":"$time_iso8601"',
  '"remote_addr":"$remote_addr"',
  '"scheme":"$scheme"',
  '"host":"$host"',
  '"path":"$weir_path"',
  '"protocol":"$server_protocol"',
  '"upstream_addr":"$upstream_addr"',
  '"user_agent":"$http_user_agent"',
];

/** Captures the route, method, status, seconds, request bytes and response bytes of each line. */
export const ACCESS_LINE =
  /(?:^|\n)\{"route":"([^"]*)","method":"([^"]*)","status":"(\d+)","request_time":([\d.]+),"request_length":(\d+),"bytes_sent":(\d+),/g;

/** In a line that has a tab, what comes before it is only for metrics. JSON never has one. */
export const printedOf = (lines: Buffer): Buffer =>
  lines.includes('\t')
    ? Buffer.from(lines.toString('latin1').replace(/^[^\t\n]*\t\n?/gm, ''), 'latin1')
    : Buffer.from(lines);

export const accessLog = (isPrinted: boolean): string =>
  `access_log ${ACCESS_LOG} ${isPrinted ? 'printed' : 'counted'} buffer=64k flush=500ms;`;

/** Both logs are files that Weir follows, because a pipe that is not read would stop the workers. */
export function logDirectives({
  logFormat,
  logEscaping = 'default',
  errorLogLevel = 'error',
}: Globals): string[] {
  const counted = `{${COUNTED.join()},\t`;
  return [
    `log_format counted ${quote(counted)};`,
    logFormat
      ? `log_format printed escape=${logEscaping} ${quote(counted + logFormat)};`
      : `log_format printed escape=json '{${FIELDS.join()}}';`,
    `error_log ${ERROR_LOG} ${errorLogLevel};`,
  ];
}
