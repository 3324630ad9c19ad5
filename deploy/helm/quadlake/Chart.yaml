apiVersion: v2
name: quadlake
description: A spatial database over plain GeoParquet in object storage.
type: application
version: 0.1.0
appVersion: 0.1.0
# For the sleep before a pod stops.
kubeVersion: ">=1.30.0-0"
