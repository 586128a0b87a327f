# A worker for your own Kafka. The image has no Java, so every command needs --broker or METACAN_BROKER.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY stream_app stream_app
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir .

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home metacan && install -d -o metacan -g metacan /data
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH METACAN_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/healthz', timeout=4)"]
ENTRYPOINT ["metacan-stream"]
# A container's loopback cannot be published, so here the server listens on the container's network.
# The dashboard therefore needs a link from `reviewers add NAME --viewer`.
CMD ["run", "--web-host", "0.0.0.0", "--web-port", "6066"]
