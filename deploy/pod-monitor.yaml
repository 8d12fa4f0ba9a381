# The Prometheus Operator, as in kube-prometheus-stack, ignores the pods' scrape annotations and needs this.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: postmood
  labels:
    release: kube-prometheus-stack  # By default the chart takes only monitors with its own Helm release's name here.
spec:
  selector:
    matchLabels: {app: postmood}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
