# The runtime image needs glibc and libgcc, no older than the build image's, and nothing else.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin canaryd

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="canaryd" \
      org.opencontainers.image.description="A health checker that finds its own targets" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /source/LICENSE /usr/share/doc/canaryd/LICENSE
COPY --from=build /source/target/release/canaryd /usr/local/bin/canaryd
# The default, loopback, cannot be reached from outside a container.
ENV CANARYD_LISTEN=0.0.0.0:9711
EXPOSE 9711
# A number, so that Kubernetes can verify runAsNonRoot. This user owns no file.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/canaryd"]
CMD ["--help"]
