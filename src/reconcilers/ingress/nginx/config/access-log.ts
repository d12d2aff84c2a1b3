export const ACCESS_LOG = 'access.log';
export const ERROR_LOG = 'error.log';

/** What metrics need comes first, so that it is read without parsing the rest. The query and all credentials are left out. */
const FIELDS = [
  '"route":"$weir_route"',
  '"method":"$request_method"',
  // A status may have leading zeros, which a JSON number may not.
  '"status":"$status"',
  '"request_time":$request_time',
  '"request_length":$request_length',
  '"bytes_sent":$bytes_sent',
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

/** Both logs are files that Weir follows, because a pipe that is not read would stop the workers. */
export const LOG_DIRECTIVES = [
  'map $request_uri $weir_path { default $request_uri; "~^([^?#]*)[?#]" $1; }',
  `log_format json escape=json '{${FIELDS.join()}}';`,
  `access_log ${ACCESS_LOG} json buffer=64k flush=500ms; error_log ${ERROR_LOG} error;`,
];
