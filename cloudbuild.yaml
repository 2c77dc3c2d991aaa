# Builds the image, smoke-tests it and pushes it to your Artifact Registry:
#   gcloud builds submit --substitutions _REGION=europe-west1,_REPOSITORY=tools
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

options:
  logging: CLOUD_LOGGING_ONLY
