FROM debian:bookworm-slim

ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends r-base-core fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
