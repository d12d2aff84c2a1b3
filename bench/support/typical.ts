import { community } from '../../test/support/nginx.ts';

/** What charts commonly set. None of it refuses or redirects a request of the benchmarks. */
export const TYPICAL_ANNOTATIONS = community({
  'proxy-body-size': '50m',
  'proxy-read-timeout': '300',
  'proxy-send-timeout': '300',
  'proxy-buffer-size': '16k',
  'whitelist-source-range': '127.0.0.0/8, 10.0.0.0/8',
  'enable-cors': 'true',
  'configuration-snippet': 'more_set_headers "X-Frame-Options: DENY";',
});
