# Runs gke-latch as a Cloud Run job during `terraform apply`, and again whenever an input changes.

terraform {
  required_version = ">= 1.9"

  required_providers {
    google = {
      source = "hashicorp/google"
    }
  }
}

variable "project" {
  description = "The project of the cluster and of the job."
  type        = string
}

variable "image" {
  description = "Your gke-latch image. With a digest, a new build runs the job again."
  type        = string
}

variable "export_custom_routes" {
  description = "Also export the VPC's custom routes to the control plane, to reach it over a VPN."
  type        = bool
  default     = false
}

module "latch" {
  source = "./module"

  project = var.project
  region  = "europe-west1"
  image   = var.image

  config = {
    cluster  = "prod"
    location = "europe-west1"

    peerings = var.export_custom_routes ? { control_plane = { export_custom_routes = true } } : {}

    backends = {
      jenkins = {
        service = "ci/jenkins"
        port    = 8080
        iap     = { members = ["group:dev@example.com"] }
      }
    }
  }

  # In your own root, wait for whatever makes the Ingress, and run again when it is replaced:
  #   triggers = { ingress = kubernetes_ingress_v1.jenkins.metadata[0].uid }
}

output "jenkins_audience" {
  value = module.latch.outputs["jenkins_audience"]
}
