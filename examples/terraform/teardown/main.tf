# Makes `terraform destroy` wait, between the app and the cluster, until GKE has deleted the app's
# NEGs. Those that outlive their cluster stay for ever, and block the network's deletion.
# It needs gke-latch, gcloud, gke-gcloud-auth-plugin and helm on the PATH.

terraform {
  required_version = ">= 1.9"

  required_providers {
    google = {
      source = "hashicorp/google"
    }
  }
}

variable "project" {
  description = "The project of the network and the cluster."
  type        = string
}

variable "image" {
  description = "Your app's image."
  type        = string
}

variable "host" {
  description = "Your app's host name. Point its DNS record at the output `address`."
  type        = string
}

# The chart's Ingress gets no load balancer unless this address is reserved.
resource "google_compute_global_address" "web" {
  project = var.project
  name    = "web"
}

output "address" {
  value = google_compute_global_address.web.address
}

resource "google_compute_network" "vpc" {
  project = var.project
  name    = "vpc"
}

resource "google_container_cluster" "prod" {
  project             = var.project
  name                = "prod"
  location            = "europe-west1"
  network             = google_compute_network.vpc.id
  enable_autopilot    = true
  deletion_protection = false
}

# Terraform destroys in reverse: the app, then this, then the cluster, the network and
# the address.
resource "terraform_data" "load_balancers_gone" {
  # A provisioner that runs on destroy can refer to nothing but its own resource.
  input = {
    project  = google_container_cluster.prod.project
    location = google_container_cluster.prod.location
    cluster  = google_container_cluster.prod.name
    wait_for = "gone"
    timeout  = "15m"

    # A cluster that somebody has deleted already holds nothing up, unless it left something.
    if_missing = "skip"
  }

  # A replaced cluster keeps its name, so nothing else would run the provisioner.
  lifecycle {
    replace_triggered_by = [google_container_cluster.prod.id]
  }

  # Unlike `wait`, `external` writes no file.
  provisioner "local-exec" {
    when        = destroy
    command     = "echo \"$QUERY\" | gke-latch external"
    environment = { QUERY = jsonencode(self.input) }
  }

  # Google refuses to release an address that a load balancer still uses.
  depends_on = [google_compute_global_address.web]
}

# In your own root, this is the helm_release, or whatever else makes a Service or an Ingress.
resource "terraform_data" "app" {
  input = {
    cluster = google_container_cluster.prod.name
    flags   = "--project ${var.project} --location ${google_container_cluster.prod.location}"

    # gcloud and helm get a temporary kubeconfig. Yours is neither read nor changed.
    prepare = <<-SH
      set -e
      folder=$(mktemp -d)
      trap 'rm -rf "$folder"' EXIT
      export KUBECONFIG="$folder/config"
    SH
  }

  provisioner "local-exec" {
    environment = { IMAGE = var.image, HOST = var.host }
    command     = <<-SH
      ${self.input.prepare}
      gcloud container clusters get-credentials ${self.input.cluster} ${self.input.flags}
      helm upgrade web ${path.module}/../../helm --install --namespace shop --create-namespace \
        --set image="$IMAGE" --set host="$HOST" --set address=${google_compute_global_address.web.name}
    SH
  }

  provisioner "local-exec" {
    when    = destroy
    command = <<-SH
      ${self.input.prepare}
      found=$(gcloud container clusters list ${self.input.flags} --filter 'name~^${self.input.cluster}$' --format 'value(name)')
      [ -n "$found" ] || exit 0
      gcloud container clusters get-credentials ${self.input.cluster} ${self.input.flags}
      helm uninstall web --namespace shop --ignore-not-found
    SH
  }

  lifecycle {
    replace_triggered_by = [google_container_cluster.prod.id]
  }

  depends_on = [terraform_data.load_balancers_gone]
}
