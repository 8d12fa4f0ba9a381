# Values for the prometheus-adapter Helm chart: a post's mean wait at the gate and before each step, for each pod.
rules:
  custom:
    - seriesQuery: postmood_wait_seconds{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^postmood_wait_seconds$, as: postmood_queue_seconds}
      metricsQuery: >-
        (sum by (<<.GroupBy>>) (rate(postmood_wait_seconds{<<.LabelMatchers>>}[1m]))
        + sum by (<<.GroupBy>>) (rate(nv_inference_queue_duration_us{<<.LabelMatchers>>,model=~"prepare|ocr|classify.*"}[1m])) / 1e6)
        / clamp_min(sum by (<<.GroupBy>>) (rate(nv_inference_request_success{<<.LabelMatchers>>,model="postmood"}[1m])), 1)
