# Puts a Service's standalone NEGs behind a backend service that Terraform owns, in one apply.
# It needs gke-latch, gcloud, gke-gcloud-auth-plugin and kubectl on the PATH. The cluster and its
# namespace `shop` must exist.

terraform {
  required_version = ">= 1.9"

  required_providers {
    external = {
      source  = "hashicorp/external"
      version = ">= 2.3"
    }
    google = {
      source = "hashicorp/google"
    }
  }
}

locals {
  project  = "shop"
  cluster  = "prod"
  location = "europe-west1"

  # The zones of the cluster's nodes. They are written out, so that the first plan knows them.
  zones = ["europe-west1-b", "europe-west1-c"]

  # Points kubectl at this cluster through a temporary kubeconfig. Yours is neither read nor changed.
  connect = <<-SH
    set -e
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    export KUBECONFIG="$folder/config"
    gcloud container clusters get-credentials ${local.cluster} --project ${local.project} --location ${local.location}
  SH
}

# In your own root, one kubernetes_service_v1 or helm_release replaces the next two resources.
resource "terraform_data" "service" {
  triggers_replace = [local.connect, filesha256("${path.module}/service.yaml")]

  provisioner "local-exec" {
    command = "${local.connect} kubectl apply -f '${path.module}/service.yaml'"
  }

  depends_on = [terraform_data.service_removal]
}

# This is separate, so that an edit to service.yaml does not delete the Service and its NEGs.
resource "terraform_data" "service_removal" {
  # A provisioner that runs on destroy can refer to nothing but its own resource.
  input = local.connect

  provisioner "local-exec" {
    when    = destroy
    command = "${self.input} kubectl delete service api --namespace shop --ignore-not-found"
  }
}

data "external" "negs" {
  program = ["gke-latch", "external"]

  query = {
    project  = local.project
    cluster  = local.cluster
    location = local.location
    config_yaml = yamlencode({
      negs = { api = { service = "shop/api", port = 80, zones = local.zones } }
    })
  }

  # Without this, the first plan would wait for the NEGs of a Service that does not exist yet.
  depends_on = [terraform_data.service]
}

# A firewall rule must let Google's health checkers reach the Pods.
resource "google_compute_health_check" "api" {
  project = local.project
  name    = "api"

  http_health_check {
    port_specification = "USE_SERVING_PORT"
  }
}

resource "google_compute_backend_service" "api" {
  project               = local.project
  name                  = "api"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  health_checks         = [google_compute_health_check.api.id]

  dynamic "backend" {
    for_each = local.zones
    content {
      group                 = "https://www.googleapis.com/compute/v1/projects/${local.project}/zones/${backend.value}/networkEndpointGroups/${data.external.negs.result.api_name}"
      balancing_mode        = "RATE"
      max_rate_per_endpoint = 100
    }
  }
}
