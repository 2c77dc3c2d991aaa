mock_provider "google" {
  mock_data "google_storage_bucket_object_content" {
    defaults = {
      content = "{\"status\": \"succeeded\", \"outputs\": {\"jenkins_audience\": \"an audience\"}}"
    }
  }
}

variables {
  project = "shop"
  region  = "europe-west1"
  image   = "image"
  config  = { cluster = "prod", peerings = { own = { export_custom_routes = true } } }
}

run "first" {
  assert {
    condition     = output.outputs["jenkins_audience"] == "an audience"
    error_message = "The outputs are not returned."
  }
  assert {
    condition     = google_cloud_run_v2_job.latch.template[0].template[0].max_retries == 0
    error_message = "Cloud Run would retry."
  }
}

run "unchanged" {
  assert {
    condition     = output.token == run.first.token
    error_message = "The job would run again for nothing."
  }
}

run "a_project_without_a_role" {
  command = plan
  variables {
    config = { cluster = "projects/other/locations/l/clusters/c", peerings = { own = {} } }
  }
  expect_failures = [google_project_iam_custom_role.latch]
}
