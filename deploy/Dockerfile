# Build from the top of the repository: docker build --file deploy/Dockerfile --tag sparehost:VERSION .
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml README.md .ci/constraints.txt ./
COPY exporter exporter
COPY dashboard dashboard
COPY docs docs
RUN python -m venv /opt/sparehost && /opt/sparehost/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE}
RUN useradd --uid 65532 --user-group --create-home --home-dir /var/lib/sparehost sparehost
COPY --from=build /opt/sparehost /opt/sparehost
# A container's loopback is out of reach. Publish the ports only where they may be seen.
ENV PATH=/opt/sparehost/bin:$PATH \
    SPAREHOST_LISTEN=[::]:9760 \
    SPAREHOST_DASHBOARD_LISTEN=[::]:8050 \
    SPAREHOST_STATE_DIR=/var/lib/sparehost
USER 65532:65532
EXPOSE 9760 8050
ENTRYPOINT ["sparehost"]
CMD ["run"]
