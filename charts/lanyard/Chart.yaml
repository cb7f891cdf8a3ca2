apiVersion: v2
name: lanyard
description: Relays and a control plane that let unmodified LAN games play over the internet
type: application
version: 0.1.0
appVersion: 0.1.0
# The first version that labels the pods of a StatefulSet with their index.
kubeVersion: ">=1.28.0-0"
sources:
  - https://github.com/lanyard-relay/lanyard
