global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slotweir
    static_configs:
      # The name in containers/compose.yml. On one machine it is 127.0.0.1:9464.
      - targets: ["slotweir:9464"]
