# Run `npm install` first. The image takes the packages from node_modules, wherever they came from.
ARG BASE_IMAGE=docker.io/library/node:26-slim

FROM ${BASE_IMAGE} AS packages
WORKDIR /app
COPY package*.json ./
COPY node_modules node_modules
RUN npm prune --omit=dev --ignore-scripts --offline

FROM ${BASE_IMAGE}
WORKDIR /app
COPY --from=packages /app .
COPY src src
USER 65532:65532
ENTRYPOINT ["node", "src/main.ts"]
CMD ["run"]
