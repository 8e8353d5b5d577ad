# The program alone, as a user without a name or a home. See docs/containers.md.
ARG BASE=debian:13-slim

FROM $BASE AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build image
COPY . .
RUN make -j"$(nproc)" && install -s -D -t /out build/orphan-sweep
# The libraries' package names differ from one Debian release to the next.
RUN dpkg-shlibdeps -O /out/orphan-sweep > /out/libraries \
    && sed -i 's/^shlibs:Depends=//' /out/libraries

FROM $BASE
COPY --from=build /out/libraries /usr/local/share/orphan-sweep/
RUN apt-get update \
    && apt-get satisfy -y --no-install-recommends ca-certificates \
        "$(cat /usr/local/share/orphan-sweep/libraries)" \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/orphan-sweep /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/orphan-sweep"]
CMD ["run"]
