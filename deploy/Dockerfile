# From the repository's root: docker build --file deploy/Dockerfile --tag quadlake .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/quadlake /usr/local/bin/quadlake
# The default warehouse is quadlake-data in this folder. Mount a volume here to keep it.
WORKDIR /home/nonroot
USER 65532:65532
# A server then needs tokens and TLS to start: see docs/security.md.
ENV QUADLAKE_LISTEN=0.0.0.0:50051
EXPOSE 50051
ENTRYPOINT ["/usr/local/bin/quadlake"]
CMD ["serve"]
