# An image with xrun and its CPU trainer on PATH, for launcher.image.
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl
ENV XDG_CACHE_HOME=/opt/cache
COPY . /source
RUN /source/dev build product

FROM debian:12-slim
# The programs name their libraries by this path.
COPY --from=build /opt/cache/xrun/envs /opt/cache/xrun/envs
COPY --from=build /source/build/bin/xrun /source/build/bin/xrun-train /usr/local/bin/
