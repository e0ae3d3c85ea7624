# From the repository's root: docker build -f config/containers/Dockerfile -t slotweir .

FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release -p slotweir && mkdir /data

# It has glibc, libgcc and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/slotweir /usr/local/bin/slotweir
COPY --from=build --chown=65532:65532 /data /var/lib/slotweir
# The default data dir is in here, so `slotweir status` needs no option.
WORKDIR /var/lib/slotweir
ENV XDG_CACHE_HOME=/var/lib/slotweir/cache
VOLUME /var/lib/slotweir
EXPOSE 9464
ENTRYPOINT ["slotweir"]
CMD ["run", "--config", "/etc/slotweir/slotweir.toml", "--listen", "0.0.0.0:9464"]
