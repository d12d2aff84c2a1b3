#!/bin/sh
# The image's `nginx`. Weir gives NGINX one folder, which the chart keeps in memory because it holds keys.
# If there is a volume for them, the bodies that NGINX buffers go there, so that large ones use up no memory.
spool=/var/spool/nginx
if [ "$1" = -p ] && [ -w "$spool" ]; then
  for use in client_body proxy; do
    mkdir -p "$spool/$use" && rm -rf "${2:?}/$use" && ln -s "$spool/$use" "$2/$use"
  done
fi
exec /opt/nginx/sbin/nginx "$@"
