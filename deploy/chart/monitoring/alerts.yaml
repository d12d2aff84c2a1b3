# Prometheus rules. They look at the jobs that have "weir" in their name, and the chart puts in its own.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: absent(weir_build_info{job=~".*weir.*"}) or max by (job) (up{job=~".*weir.*"}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No replica of Weir can be scraped.'
          description: Look at its pods and their logs.
      - alert: WeirHasNoLeader
        expr: max by (job, name) (leader_election_master_status{job=~".*weir.*"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No replica holds the Lease {{ $labels.name }}, so nothing is written.'
          description: The API server is out of reach, or the role lacks a rule. The live page and the log of any replica say which.
      - alert: WeirSectionNotReady
        expr: min by (job, section) (weir_section_ready{job=~".*weir.*"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The section {{ $labels.section }} is not Running.'
          description: kubectl get weirconfigs gives the reason.
      - alert: WeirObjectsFailing
        expr: max by (job, section) (weir_failing_objects{job=~".*weir.*"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} objects are failing in {{ $labels.section }}.'
          description: The status of the WeirConfig names a few, and weir why KIND/NAME explains one.
      - alert: WeirWritesRefused
        expr: sum by (job, controller) (rate(weir_writes_total{job=~".*weir.*", result=~"refused|failed"}[10m])) > 0 unless sum by (job, controller) (rate(weir_writes_total{job=~".*weir.*", result="sent"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Writes of {{ $labels.controller }} keep failing, and none succeeds.'
          description: Look for an admission policy, a quota or a missing permission in the status of the WeirConfig.
      - alert: WeirWatchStale
        expr: max by (job, instance) (weir_watch_staleness_seconds{job=~".*weir.*"}) > 120
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'A watch of {{ $labels.instance }} has been silent for over two minutes.'
          description: That replica works from an old view of the cluster. Its live page names the watch and the error.
      - alert: WeirQueueStuck
        expr: min_over_time(workqueue_depth{job=~".*weir.*"}[10m]) > 0 and on (job, instance) leader_election_master_status{job=~".*weir.*"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Keys have waited in {{ $labels.controller }} for 20 minutes.'
          description: Runs are slower than changes come, or an input has not synced. Look at the live page, and at the concurrency of the section.
  - name: weir-nginx
    rules:
      - alert: WeirNginxReloadFailing
        expr: nginx_ingress_controller_config_last_reload_successful{job=~".*weir.*"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'NGINX on {{ $labels.instance }} cannot load its configuration.'
          description: It serves the last one that it loaded. Its log has the error.
      - alert: WeirNginxCertificateExpiring
        expr: min by (job, host) (nginx_ingress_controller_ssl_expire_time_seconds{job=~".*weir.*"}) - time() < 7 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of {{ $labels.host }} expires within a week.'
          description: Renew the TLS Secret that its Ingress names.
      - alert: WeirNginxServerErrors
        expr: sum by (job, namespace, exported_namespace, ingress) (rate(nginx_ingress_controller_requests{job=~".*weir.*", status=~"5.."}[5m])) / sum by (job, namespace, exported_namespace, ingress) (rate(nginx_ingress_controller_requests{job=~".*weir.*"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'More than 5% of the requests to the Ingress {{ $labels.ingress }} end in a server error.'
          description: A 502 or 503 means that its Service has no pod that answers.
