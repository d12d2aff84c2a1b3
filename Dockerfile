# Any Debian-based image with Node 26 or later will do.
ARG BASE_IMAGE=docker.io/library/node:26-slim
# Any image with micromamba on its PATH will do. Nothing of it reaches the result.
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY examples/greeter examples/greeter
COPY src src
RUN npm run bundle

# Debian's NGINX is older than the 1.30 that Weir needs, so this is conda-forge's, which the tests run too.
FROM ${MICROMAMBA_IMAGE} AS nginx-build
USER root
RUN micromamba create --yes --quiet --always-copy --prefix /opt/nginx --override-channels --channel conda-forge \
    'nginx>=1.30' tini \
  && rm -rf /opt/nginx/include /opt/nginx/man /opt/nginx/share/man /opt/nginx/share/doc /opt/nginx/lib/*.a \
  && chmod -R go-w /opt/nginx

FROM ${BASE_IMAGE} AS runtime
LABEL org.opencontainers.image.title=Weir org.opencontainers.image.licenses=Apache-2.0
# With sbom.cdx.json and THIRD-PARTY-NOTICES.txt, which list what is bundled.
COPY --from=build /src/dist/bin /opt/weir
COPY LICENSE /opt/weir/
RUN echo '{"type":"module"}' > /opt/weir/package.json && ln -s /opt/weir/weir.js /usr/local/bin/weir
EXPOSE 8080

# docker build --target nginx: also serves traffic. It writes only under /tmp, and to a volume at /var/spool/nginx.
FROM runtime AS nginx
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=nginx-build /opt/nginx /opt/nginx
COPY --chmod=755 deploy/nginx.sh /usr/local/bin/nginx
USER 65532:65532
EXPOSE 8000 8443
# tini reaps the workers of an NGINX that died.
ENTRYPOINT ["/opt/nginx/bin/tini", "--", "weir"]
CMD ["run"]

FROM runtime AS weir
USER 65532:65532
ENTRYPOINT ["weir"]
CMD ["run"]
