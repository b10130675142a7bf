# The same contents as `make image` gives, for those who would rather build in a container.
FROM debian:12 AS build
COPY . /source
WORKDIR /source
RUN scripts/install-packages build && make image \
    && mkdir /image /rootfs && tar -C /image -xf build/muster-image.tar \
    && tar -C /rootfs -xzf "/image/$(sed 's/.*"Layers": \["\(.*\)"\].*/\1/' /image/manifest.json)"

FROM scratch
COPY --from=build /rootfs /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["muster"]
