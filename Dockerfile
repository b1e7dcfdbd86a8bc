# xrun and its CPU trainer, installed in /opt/xrun and on PATH. The image serves as launcher.image,
# and as launcher.xrun_image for an image of your own. `--build-arg INSTALL=--no-trainer` leaves
# the trainer out.
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl
COPY . /source
ARG INSTALL=
RUN /source/dev install /opt/xrun $INSTALL

FROM debian:12-slim
# The trainer downloads data sets.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /opt/xrun /opt/xrun
ENV PATH=/opt/xrun/bin:$PATH
