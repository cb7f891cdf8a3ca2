apiVersion: v2
name: lanyard
description: Relays and a control plane that let unmodified LAN games play over the internet
type: application
version: 0.1.0
appVersion: 0.1.0
# The first version in which a container with no shell can pause before it stops.
kubeVersion: ">=1.30.0-0"
sources:
  - https://github.com/lanyard-relay/lanyard
