name: cluster

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # The fault and TLS tests run a broker of their own, which they may restart.
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"

      - name: Make up credentials
        run: |
          for name in CLICKHOUSE_PASSWORD AGENT_TOKEN OPERATOR_TOKEN; do
            value=$(openssl rand -hex 24)
            echo "::add-mask::$value"
            echo "$name=$value" >> "$GITHUB_ENV"
          done

      - name: Bring the stack up
        run: docker compose up --build --detach --wait --wait-timeout 600 gateway worker dashboard

      - name: Send a call through the containers
        run: |
          curl --fail-with-body http://127.0.0.1:8787/v1/events \
            -H "Authorization: Bearer $AGENT_TOKEN" -H "Content-Type: application/json" \
            -d '[{"kind": "call", "run": "smoke", "tool": "查询订单"}]'
          curl --fail-with-body http://127.0.0.1:8787/v1/report \
            -H "Authorization: Bearer $OPERATOR_TOKEN" | jq --exit-status '.calls == 1'
          curl --fail http://127.0.0.1:8501/ -H "Authorization: Bearer $OPERATOR_TOKEN" > /dev/null

      - name: Run the cluster tests on its Kafka and ClickHouse
        run: |
          python -m pip install --requirement requirements.lock
          python -m pip install --no-deps --editable .
          export TOOLVITALS_TEST_KAFKA=127.0.0.1:9092
          export TOOLVITALS_TEST_CLICKHOUSE="http://toolvitals:$CLICKHOUSE_PASSWORD@127.0.0.1:8123"
          python -m pytest tests/runners/cluster

      - name: Show the logs
        if: failure()
        run: docker compose logs --no-color --tail 200
