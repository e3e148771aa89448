FROM python:3.11.13-slim-bookworm

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/requirements.lock /source

# The home is open to any user, so that the image can run as whoever owns the studies.
RUN useradd --uid 1000 --create-home cellwright && chmod 1777 /home/cellwright
USER cellwright
WORKDIR /home/cellwright

# Prefect's own commands start without Cellwright, which otherwise sets these.
ENV HOME=/home/cellwright \
    USER=cellwright \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_LOGGING_EXTRA_LOGGERS=cellwright \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    NUMBA_CACHE_DIR=/home/cellwright/.cache/numba

CMD ["cellwright", "--help"]
