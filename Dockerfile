FROM python:3.13.7-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/toolvitals
COPY pyproject.toml requirements.lock README.md ./
COPY collectors collectors
COPY sql sql
COPY dashboards dashboards
COPY stream_jobs stream_jobs
RUN /opt/toolvitals/bin/pip install --no-cache-dir --constraint requirements.lock ".[server]"

FROM python:3.13.7-slim-bookworm
RUN useradd --uid 10001 --create-home toolvitals && install -d -o toolvitals /data
COPY --from=build /opt/toolvitals /opt/toolvitals
# A container has to listen beyond loopback, so it starts only when it is given tokens.
ENV PATH=/opt/toolvitals/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TOOLVITALS_SERVER__HOST=0.0.0.0 \
    TOOLVITALS_STORE__DATA=/data
USER 10001
WORKDIR /home/toolvitals
EXPOSE 8787
ENTRYPOINT ["toolvitals"]
CMD ["up"]
