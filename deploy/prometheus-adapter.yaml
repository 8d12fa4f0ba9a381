# Values for the prometheus-adapter Helm chart: a request's mean wait for its turn and before the stages, for each pod.
# A rate needs two scrapes, so five minutes suits intervals of up to two. Stages are matched by what they are not,
# since their names change with the checkpoint.
rules:
  custom:
    - seriesQuery: postmood_wait_seconds{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^postmood_wait_seconds$, as: postmood_queue_seconds}
      metricsQuery: >-
        (sum by (<<.GroupBy>>) (rate(postmood_wait_seconds{<<.LabelMatchers>>}[5m]))
        + sum by (<<.GroupBy>>) (rate(nv_inference_queue_duration_us{<<.LabelMatchers>>,model!~"postmood|explain"}[5m])) / 1e6)
        / clamp_min(sum by (<<.GroupBy>>) (rate(postmood_started_requests{<<.LabelMatchers>>}[5m])), 1)
