# Build from the repository's root: docker build -f docker/Dockerfile .
# BASE is Debian 12 or later, with Python 3.11 or later and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/modgate \
 && /opt/modgate/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres]'

FROM ${BASE}
# regopy links against libatomic, which slim images lack.
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 && rm -rf /var/lib/apt/lists/*
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data modgate \
 && install -d -o modgate -g modgate -m 700 /data \
 && install -d -o modgate -g modgate -m 755 /secrets
COPY --from=build /opt/modgate /opt/modgate
COPY docker/healthcheck.py docker/make_password.py /opt/modgate/
ENV PATH=/opt/modgate/bin:$PATH MODGATE_CORE_DATA=/data
USER 10001:10001
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "/opt/modgate/healthcheck.py"]
CMD ["modgate", "core", "serve", "--host", "0.0.0.0", "--port", "8420"]
