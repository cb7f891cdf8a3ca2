# `skaffold dev --default-repo REGISTRY` rebuilds and redeploys at each change.
# This file follows Skaffold's published schema, and has not been run.
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: lanyard
build:
  artifacts:
    - image: lanyard-control
      ko: { main: ./cmd/lanyard-control }
    - image: lanyard-relay
      ko: { main: ./cmd/lanyard-relay }
deploy:
  helm:
    releases:
      - name: lanyard
        chartPath: charts/lanyard
        namespace: lanyard
        createNamespace: true
        wait: true
        setValues:
          relay.expose: NodePort
        setValueTemplates:
          control.image: "{{.IMAGE_FULLY_QUALIFIED_lanyard_control}}"
          relay.image: "{{.IMAGE_FULLY_QUALIFIED_lanyard_relay}}"
portForward:
  - { resourceType: service, resourceName: lanyard-control, namespace: lanyard, port: 41380 }
