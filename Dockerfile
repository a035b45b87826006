FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build notices VERSION="$VERSION"

# Root certificates and /tmp, with no shell or libc.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/pooler /usr/bin/pooler
COPY --from=build /src/bin/THIRD_PARTY_NOTICES /usr/share/doc/pooler/THIRD_PARTY_NOTICES
USER 65532:65532
ENV POOLER_LISTEN_ADDR="*" POOLER_DRAIN_ON_SIGTERM="true"
EXPOSE 6432
# Set POOLER_URL, or give a mounted file as the argument.
ENTRYPOINT ["/usr/bin/pooler"]
