# Any Debian-based image with Node 26 or later will do.
ARG BASE_IMAGE=docker.io/library/node:26-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/bundle.ts scripts/
COPY examples/greeter examples/greeter
COPY src src
RUN npm run bundle

FROM ${BASE_IMAGE} AS runtime
COPY --from=build /src/dist/bin /opt/weir
RUN echo '{"type":"module"}' > /opt/weir/package.json && ln -s /opt/weir/weir.js /usr/local/bin/weir
EXPOSE 8080

# docker build --target nginx: also serves traffic. It writes only under /tmp.
FROM runtime AS nginx
RUN apt-get update && apt-get install --yes --no-install-recommends nginx tini && rm -rf /var/lib/apt/lists/*
USER 65532:65532
EXPOSE 8000 8443
# tini reaps the workers of an NGINX that died.
ENTRYPOINT ["tini", "--", "weir"]
CMD ["run"]

FROM runtime AS weir
USER 65532:65532
ENTRYPOINT ["weir"]
CMD ["run"]
