name: gke-latch
description: Wait for the resources that GKE creates late, then apply peering, IAP and cluster settings.
branding:
  icon: link
  color: blue

# `(unset)` counts as left out. It tells such an input from one whose expression came out empty,
# and lets the job's own LATCH_ variable count.
inputs:
  command:
    description: apply (the default), wait, plan, list, validate or permissions.
    default: (unset)
  config:
    description: "The config file. Default: latch.yaml, unless an input makes a target."
    default: (unset)
  config_yaml:
    description: The config, inline.
    default: (unset)
  only:
    description: Run only the targets with these ids.
    default: (unset)
  project:
    description: The project id or number.
    default: (unset)
  cluster:
    description: The cluster's name, or projects/P/locations/L/clusters/C.
    default: (unset)
  location:
    description: "The cluster's region or zone. Default: looked up."
    default: (unset)
  service:
    description: The Kubernetes Service, as namespace/name. Makes the target `backend`. To revoke, or to wait for protected or gone, it may be NAMESPACE/* or */*.
    default: (unset)
  port:
    description: The Service's port, by number or name.
    default: (unset)
  except:
    description: The apps that a wildcard `service` leaves out, as NAMESPACE/NAME, NAMESPACE/* or a backend service's name.
    default: (unset)
  match:
    description: See the manual.
    default: (unset)
  cluster_uid:
    description: See the manual.
    default: (unset)
  iap_exclusive:
    description: See the manual.
    default: (unset)
  iap_allow_others:
    description: See the manual.
    default: (unset)
  iap_members:
    description: IAM members to let through IAP, such as group:developers@example.com.
    default: (unset)
  iap_remove_members:
    description: IAM members to revoke. With this alone, `service` may be NAMESPACE/* or */*.
    default: (unset)
  wait_for:
    description: Any of iap, protected, healthy, address and certificate; or gone, after the app is deleted.
    default: (unset)
  url:
    description: The app's URL. The step waits until it answers, and with IAP, until IAP guards it.
    default: (unset)
  sign_in_as:
    description: A service account. The step then waits until `url` lets it through IAP.
    default: (unset)
  export_custom_routes:
    description: true or false. Makes the target `peering`, as the next five do.
    default: (unset)
  import_custom_routes:
    description: true or false.
    default: (unset)
  export_subnet_routes_with_public_ip:
    description: true or false.
    default: (unset)
  import_subnet_routes_with_public_ip:
    description: true or false.
    default: (unset)
  peering:
    description: "The peering's name. Default: the cluster's own."
    default: (unset)
  network:
    description: "The peering's network. Default: the cluster's."
    default: (unset)
  authorize:
    description: Addresses to admit to the control plane for an hour; `self` is this runner's. Makes the target `access`.
    default: (unset)
  release:
    description: Addresses to remove, if gke-latch added them with an expiry.
    default: (unset)
  address_url:
    description: "The service that is asked for the address of `self`. Default: https://checkip.amazonaws.com."
    default: (unset)
  post_release:
    description: "false leaves the entries that this step adds to expire, after the job too. Default: true."
    default: (unset)
  dns_access:
    description: true or false, whether the DNS endpoint takes outside traffic. Makes the target `api`, as the next two do.
    default: (unset)
  global_access:
    description: true or false, whether the private endpoint answers other regions.
    default: (unset)
  reachable:
    description: true waits until the Kubernetes API answers this runner.
    default: (unset)
  if_missing:
    description: wait (the default), or skip, for a clean-up step whose cluster or resource may be gone.
    default: (unset)
  timeout:
    description: "The deadline for the whole run. Default: 9m."
    default: (unset)
  poll_interval:
    description: "The longest pause between checks. Default: 3s, or more if there is much to wait for."
    default: (unset)
  permission_grace:
    description: "How long to retry a denial. Default: 0s."
    default: (unset)
  propagation_grace:
    description: "How long to retry a service account or backend that IAP cannot see yet. Default: 2m."
    default: (unset)
  request_timeout:
    description: "The limit for one request. Default: 30s."
    default: (unset)
  output_dir:
    description: "Where the output files go. Default: the workspace."
    default: (unset)
  log:
    description: error, warn, info (the default) or debug.
    default: (unset)
  log_format:
    description: github (the default here), text or json.
    default: (unset)

# A target in a config has the same outputs under its own id.
outputs:
  changed:
    description: Whether anything was written to the cloud.
  peering_name:
    description: The peering's name; empty if the cluster has none.
  peering_network:
    description: The network's path.
  peering_connectivity:
    description: peering, psc or public.
  peering_private_endpoint:
    description: The control plane's private address.
  peering_dns_endpoint:
    description: The control plane's DNS name.
  backend_name:
    description: The backend service's name.
  backend_id:
    description: Its numeric id.
  backend_self_link:
    description: Its URL, as gcloud and Terraform take it.
  backend_region:
    description: Its region; empty if global.
  backend_audience:
    description: The audience of its IAP tokens.
  backend_iap_enabled:
    description: Whether IAP is on.
  backend_neg:
    description: The NEG's name.
  backend_security_policy:
    description: Its Cloud Armor policy, if any.
  backend_oauth_client_id:
    description: IAP's OAuth client, or empty for Google's managed one.
  backend_address:
    description: Its load balancer's addresses, comma-joined; empty unless waited for.
  backend_hosts:
    description: The host names that lead to it, comma-joined; empty unless waited for, or if no rule names one.
  backend_healthy:
    description: How many of its endpoints are healthy, such as 2/3; empty unless waited for.
  access_enabled:
    description: Whether authorized networks are on.
  access_cidrs:
    description: The authorized ranges, comma-joined.
  access_self:
    description: The address that `self` stood for.
  api_connectivity:
    description: peering, psc or public.
  api_dns_access:
    description: Whether the DNS endpoint takes outside traffic.
  api_dns_endpoint:
    description: The control plane's DNS name.
  api_public_endpoint:
    description: The control plane's public address.
  api_private_endpoint:
    description: The control plane's private address.
  api_endpoint:
    description: The endpoint that answered this runner; empty without `reachable`.

runs:
  using: docker
  image: Dockerfile
  args: [--github-action]
  post-entrypoint: /gke-latch-post
