# Any Debian-based image with Node 26 or later will do.
ARG BASE_IMAGE=docker.io/library/node:26-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY examples/greeter examples/greeter
COPY src src
RUN npm run bundle

FROM ${BASE_IMAGE} AS runtime
COPY --from=build /src/dist/bin /opt/weir
RUN echo '{"type":"module"}' > /opt/weir/package.json && ln -s /opt/weir/weir.js /usr/local/bin/weir
EXPOSE 8080

# docker build --target nginx: also serves traffic. It writes only under /tmp.
FROM runtime AS nginx
# Debian's NGINX is older than the 1.30 that Weir needs, so it comes from the stable branch at nginx.org.
ADD --chmod=644 https://nginx.org/keys/nginx_signing.key /usr/share/keyrings/nginx.asc
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tini \
  && . /etc/os-release \
  && echo "deb [signed-by=/usr/share/keyrings/nginx.asc] https://nginx.org/packages/debian $VERSION_CODENAME nginx" \
    > /etc/apt/sources.list.d/nginx.list \
  && apt-get update && apt-get satisfy --yes --no-install-recommends 'nginx (>= 1.30)' \
  && rm -rf /var/lib/apt/lists/*
USER 65532:65532
EXPOSE 8000 8443
# tini reaps the workers of an NGINX that died.
ENTRYPOINT ["tini", "--", "weir"]
CMD ["run"]

FROM runtime AS weir
USER 65532:65532
ENTRYPOINT ["weir"]
CMD ["run"]
