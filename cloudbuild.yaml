# Builds the image, smoke-tests it and pushes it to your Artifact Registry. The build's account
# needs its roles first; "Build the image" in docs/cloud-build.md has the commands.
substitutions:
  _REGION: europe-west1
  _REPOSITORY: tools
  _TAG: latest

steps:
  - id: build
    name: gcr.io/cloud-builders/docker
    args: [build, --tag, "${_REGION}-docker.pkg.dev/${PROJECT_ID}/${_REPOSITORY}/gke-latch:${_TAG}", .]

  - id: smoke-test
    name: ${_REGION}-docker.pkg.dev/${PROJECT_ID}/${_REPOSITORY}/gke-latch:${_TAG}
    args: [validate, --config, examples/latch.yaml]

images:
  - ${_REGION}-docker.pkg.dev/${PROJECT_ID}/${_REPOSITORY}/gke-latch:${_TAG}

# An account of your own can use no default bucket. `gcloud beta builds submit` shows this log.
options:
  logging: CLOUD_LOGGING_ONLY
