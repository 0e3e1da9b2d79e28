# docker compose up --build                  the page: localhost:8080, Grafana: localhost:3000
# docker compose up -d --scale worker=4      up to one worker a partition
# It is for trying things out: nothing here has a password or keeps its data. See docs/deployment.md.
name: itemstream

x-itemstream: &itemstream
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  environment:
    ITEMSTREAM_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
    ITEMSTREAM_CLASSIFIER__LABEL: occasion
  depends_on:
    topics:
      condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,CONTROLLER://localhost:9093,INSIDE://0.0.0.0:19092
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_LOG_RETENTION_MINUTES: 60
      KAFKA_LOG_SEGMENT_BYTES: 104857600
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      start_period: 2m

  # The input comes first, so that the workers give their topics as many partitions.
  topics:
    <<: *itemstream
    command: [produce, /dev/null, --partitions, "4"]
    restart: on-failure
    depends_on:
      kafka:
        condition: service_healthy

  traffic:
    <<: *itemstream
    entrypoint: [sh, -c]
    command: ["itemstream generate --groceries -D 1000000000000 | itemstream produce - --rate 2000"]

  worker:
    <<: *itemstream
    command: [run]
    deploy:
      replicas: 2
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]

  serve:
    <<: *itemstream
    command: [serve, --host, 0.0.0.0, --port, "8080", --only-localhost]
    ports: ["127.0.0.1:8080:8080"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/itemstream/prometheus.yml, --web.listen-address=0.0.0.0:9090]
    volumes: ["./deploy/prometheus:/etc/itemstream:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/itemstream/dashboard.json
    volumes:
      - ./deploy/grafana/dashboard.json:/etc/itemstream/dashboard.json:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/itemstream.yml:ro
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/itemstream.yml:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
