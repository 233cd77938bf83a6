# Any image whose `python` is 3.14 or later and has venv.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
RUN python -m venv /opt/giveortake
# Numba would otherwise compile for this machine's model of CPU, and pass over its cache on any other.
ENV PATH=/opt/giveortake/bin:$PATH NUMBA_CPU_NAME=generic
COPY . /source
# pip compiles the bytecode as it installs.
RUN pip install --no-cache-dir --disable-pip-version-check --constraint /source/requirements.lock "/source[postgres,s3]"
RUN python -P -c "import service_core.jobs.preload"

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /data giveortake \
    && install --directory --owner giveortake --group giveortake /data
COPY --from=build /opt/giveortake /opt/giveortake
ENV PATH=/opt/giveortake/bin:$PATH NUMBA_CPU_NAME=generic
# On this address the service refuses to start without GIVEORTAKE_API_KEY.
ENV GIVEORTAKE_HOST=0.0.0.0 GIVEORTAKE_PORT=8000 GIVEORTAKE_DATA_DIR=/data
USER 10001
# When /tmp is read-only, Python puts temporary files in the working directory.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD no_proxy=127.0.0.1 python -P -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:$GIVEORTAKE_PORT/health/ready')"
ENTRYPOINT ["giveortake"]
CMD ["serve"]
