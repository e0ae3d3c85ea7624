# The daemon, NATS and Prometheus with the alerts.
#
#   SOURCE_URL=... RPC_URL=... docker compose -f config/containers/compose.yml up
name: slotweir

services:
  slotweir:
    build:
      context: ../..
      dockerfile: config/containers/Dockerfile
    environment:
      SOURCE_URL: ${SOURCE_URL:?the URL of the stream}
      RPC_URL: ${RPC_URL:?the URL of the RPC endpoint}
      NATS_HOST: nats
    volumes:
      - ../slotweir.toml:/etc/slotweir/slotweir.toml:ro
      - data:/var/lib/slotweir
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

  nats:
    image: nats:2
    command: [--jetstream, --store_dir, /data]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    restart: unless-stopped

volumes:
  data:
  nats:
