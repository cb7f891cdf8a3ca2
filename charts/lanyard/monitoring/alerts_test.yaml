rule_files: [alerts.yaml]
tests:
  - name: a working cluster is quiet, whatever its players do
    interval: 1m
    input_series:
      - { series: 'lanyard_control_etcd_up{job="lanyard", pod="c"}', values: 1x20 }
      - { series: 'lanyard_control_etcd_up{job="lanyard", pod="d"}', values: 0x20 }
      - { series: 'lanyard_relay_draining{job="lanyard", pod="a"}', values: 0x20 }
      - { series: 'lanyard_relay_draining{job="lanyard", pod="b"}', values: 1x20 }
      - { series: 'lanyard_relay_nats_up{job="lanyard", pod="a"}', values: 1x20 }
      - { series: 'lanyard_relay_control_up{job="lanyard", pod="a"}', values: 1x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="welcomed"}', values: 0+20x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="failed"}', values: 0+1x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="unauthorized"}', values: 0+900x20 }
      - { series: 'lanyard_relay_packets_total{job="lanyard", pod="a", direction="in"}', values: 0+1000x20 }
      - { series: 'lanyard_relay_drops_total{job="lanyard", pod="a", reason="mesh_stale"}', values: 0+5x20 }
      - { series: 'lanyard_relay_drops_total{job="lanyard", pod="a", reason="packet_rate"}', values: 0+900x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'lanyard_control_etcd_up{job="lanyard", pod="c"}', values: 0x20 }
      - { series: 'lanyard_relay_nats_up{job="lanyard", pod="a"}', values: 0x20 }
      - { series: 'lanyard_relay_control_up{job="lanyard", pod="a"}', values: 0x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="welcomed"}', values: 0+20x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="failed"}', values: 0+5x20 }
      - { series: 'lanyard_relay_joins_total{job="lanyard", pod="a", result="unauthorized"}', values: 0+900x20 }
      - { series: 'lanyard_relay_packets_total{job="lanyard", pod="a", direction="in"}', values: 0+1000x20 }
      - { series: 'lanyard_relay_drops_total{job="lanyard", pod="a", reason="mesh_stale"}', values: 0+20x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LanyardNobodyCanJoin"}', value: 1 }
          - { labels: '{alertname="LanyardNoRelay"}', value: 1 }
          - { labels: '{alertname="LanyardRelayLostNATS"}', value: 1 }
          - { labels: '{alertname="LanyardRelayLostControl"}', value: 1 }
          - { labels: '{alertname="LanyardJoinsFailing"}', value: 1 }
          - { labels: '{alertname="LanyardDroppingDatagrams"}', value: 1 }
