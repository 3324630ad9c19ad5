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
ENTRYPOINT ["/usr/local/bin/quadlake"]
# The server listens on loopback only, so clients must share the container's network.
CMD ["serve"]
