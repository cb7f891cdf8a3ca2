# Prometheus can load this file as it is. The chart replaces the job's name with its PodMonitor's.
groups:
  - name: lanyard
    rules:
      - alert: LanyardNobodyCanJoin
        expr: absent(lanyard_control_etcd_up{job="lanyard"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of the control plane is up and reaches etcd. Games under way go on.
      - alert: LanyardNoRelay
        expr: absent(lanyard_relay_draining{job="lanyard"} == 0)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No relay is taking players.
      - alert: LanyardRelayLostNATS
        expr: lanyard_relay_nats_up{job="lanyard"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pod }} cannot reach NATS, so its players are cut off from those on other relays."
      - alert: LanyardRelayLostControl
        expr: lanyard_relay_control_up{job="lanyard"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pod }} cannot reach the control plane, so nobody can join through it."
      - alert: LanyardJoinsFailing
        # Refusals are left out: anyone can cause those.
        expr: >-
          sum by (job) (rate(lanyard_relay_joins_total{job="lanyard", result=~"failed|relay_full"}[5m]))
          > 0.1 * sum by (job) (rate(lanyard_relay_joins_total{job="lanyard", result=~"failed|relay_full|welcomed|resumed"}[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a tenth of joins fail, or find their relay full.
      - alert: LanyardDroppingDatagrams
        # Only the drops that are the cluster's fault, and not a player's.
        expr: >-
          sum by (job, pod) (rate(lanyard_relay_drops_total{job="lanyard", reason=~"mesh_.*|send_failed"}[5m]))
          > 0.01 * sum by (job, pod) (rate(lanyard_relay_packets_total{job="lanyard", direction="in"}[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pod }} drops more than 1% of datagrams. Look at its CPU and at NATS."
