# The name at which players reach the relays, given out with each ticket. Without a port, the exposed one is added.
publicAddress: ""

# Lanyard's own images, as `make images` names them: REGISTRY/lanyard-relay:TAG and so on.
image:
  registry: localhost
  # The chart's appVersion by default.
  tag: ""
  # These two apply to etcd and NATS as well.
  pullPolicy: IfNotPresent
  pullSecrets: []

# By default, only a ticket from the API admits a player. Each Secret named here has its value under `key`.
auth:
  # The key that may call all of the API. It is generated unless a Secret is named.
  adminKey:
    existingSecret: ""
  # Admit players who have no ticket, to any network.
  open: false
  # Admit players whose ticket is the text in this Secret.
  sharedTicket:
    existingSecret: ""
  # Admit the bearers of your own issuer's JWTs.
  jwt:
    jwksURL: ""
    issuer: ""
    audience: ""
  # Ask this URL about other players, with the Secret's value as a bearer key.
  webhook:
    url: ""
    existingSecret: ""

api:
  tls:
    # A Secret with tls.crt, tls.key and ca.crt, in place of the generated one.
    existingSecret: ""
    # More DNS names for the generated certificate.
    names: []
  # gRPC and JSON, on port 41380.
  service:
    type: ClusterIP
    annotations: {}
  # JSON only. The annotations must make your ingress controller speak HTTPS to the Service.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    host: ""
    # A Secret with the host's certificate.
    existingSecret: ""

relay:
  replicas: 2
  # LoadBalancer, NodePort, HostPort (which needs a privileged namespace) or ClusterIP.
  expose: LoadBalancer
  # The port that players use, for TCP and UDP. NodePort uses nodePort instead.
  port: 41300
  nodePort: 31300
  # Set to false if only TCP can reach the cluster. Datagrams then share the TCP connection.
  udp: true
  # Players who have the cluster's fingerprint can always encrypt.
  encryption:
    # Refuse those who do not, and so all plain version 1 clients.
    required: false
    # A Secret with tls.crt and tls.key for publicAddress, with which players encrypt without a fingerprint.
    existingSecret: ""
  # The ports, for TCP and UDP, that `lanyard expose` may open to guests; none while these are 0. With NodePort they
  # must be in the cluster's range for those.
  publicPorts:
    first: 0
    last: 0
  # udp-relay's GUID pairing is on when a Secret is named. It has the key, in base64, under `key`. Pairs do better
  # with `service.externalTrafficPolicy: Local`: with Cluster, a flow that is moved comes from another address, and waits 30 s.
  pairing:
    existingSecret: ""
    # UDP. With NodePort it must be in the cluster's range for those.
    port: 6060
  service:
    annotations: {}
    externalTrafficPolicy: Cluster
    loadBalancerClass: ""
  drain:
    # How long a stopping relay still takes players. It must outlast the time that your balancer needs to notice.
    delaySeconds: 5
    # The longest time over which it then moves its players off.
    spreadSeconds: 10
    # When it exits, whatever streams are open.
    timeoutSeconds: 120
  # Replaces `replicas`. It needs metrics-server.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    # Of the CPU request.
    targetCPUPercent: 70
  # A whole image reference, in place of the one made from `image`.
  image: ""
  # More flags, such as --max-players=5000, and more environment variables.
  args: []
  env: []
  # There is no CPU limit, because throttling delays packets.
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

control:
  replicas: 2
  image: ""
  # More flags, such as --subnet=10.77.0.0/24.
  args: []
  env: []
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

etcd:
  # With URLs, the chart runs no etcd and ignores the rest of this section.
  external:
    urls: []
    # Names of Secrets: with ca.crt; with tls.crt and tls.key; with username and password. Give one of the last two.
    caSecret: ""
    certSecret: ""
    userSecret: ""
  # 1 or 3. It cannot be changed later, and neither can storage.
  replicas: 1
  image: gcr.io/etcd-development/etcd:v3.7.4
  tls:
    existingSecret: ""
  storage:
    size: 4Gi
    # The cluster's default if empty.
    className: ""
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

nats:
  # With URLs, the chart runs no NATS and ignores the rest of this section.
  external:
    urls: []
    # As for etcd. credsSecret, with user.creds, is a third way to log in.
    caSecret: ""
    certSecret: ""
    userSecret: ""
    credsSecret: ""
  # 1 or 3.
  replicas: 1
  image: docker.io/library/nats:2.15.3-scratch
  tls:
    existingSecret: ""
  resources:
    requests: { cpu: 100m, memory: 64Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the API and the metrics ports. An empty list allows all who can route there.
  apiFrom: []
  metricsFrom: []

telemetry:
  logLevel: info
  logJSON: true
  # A collector for traces and metrics, such as http://collector.monitoring:4317.
  otlpEndpoint: ""
  # These two need the Prometheus operator. The labels are for its selectors.
  podMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
