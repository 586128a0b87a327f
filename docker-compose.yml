# One Kafka node and any number of workers: docker compose up --build --scale worker=3
name: metacan-stream

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports:
      - "127.0.0.1:9092:9092"
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # HOST is for harvesters and consumers on this machine, and INTERNAL for the workers.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    healthcheck:
      # Kafka opens its ports once it is ready. Unlike its Java tools, this is cheap enough to run often.
      test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 3s
      timeout: 5s
      start_period: 60s

  worker:
    build: .
    # The ports are published on loopback only. Take --no-auth out before you publish them anywhere else.
    command: ["run", "--web-host", "0.0.0.0", "--web-port", "6066", "--no-auth"]
    restart: unless-stopped
    depends_on:
      kafka:
        condition: service_healthy
    ports:
      # One port for each of up to six workers. `docker compose port worker 6066` says which.
      - "127.0.0.1:6066-6071:6066"
    volumes:
      # Shared: each worker locks a folder of its own in it.
      - state:/data
    environment:
      METACAN_BROKER: kafka:19092
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:6066/readyz', timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 120s

volumes:
  kafka:
  state:
