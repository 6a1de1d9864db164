# docker build -f packaging/Dockerfile --build-arg VERSION=v1.0.0 .
# `make image` builds the same programs and settings without an engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN GOARCH=$TARGETARCH make install DESTDIR=/image VERSION=$VERSION

FROM scratch
COPY --from=build /image/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY LICENSE /usr/share/doc/credd/
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["credd"]
CMD ["serve"]
