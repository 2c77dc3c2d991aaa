name: gke-latch
description: Wait for the resources that GKE creates late, then apply peering, IAP and cluster settings.
branding:
  icon: link
  color: blue

# `(unset)` counts as left out. It tells such an input from one whose expression came out empty,
# and lets the job's own LATCH_ variable count. The inputs come from src/values/variables.rs.
inputs:
  project:
    description: "The project's id or number. Default: the cluster's, the environment's, then the credentials'."
    default: (unset)
  cluster:
    description: "The cluster's name, its path, or its kubeconfig context as gcloud writes it. In a Pod, `self` is the Pod's own cluster."
    default: (unset)
  location:
    description: "The cluster's region or zone. Needed only if two clusters share a name."
    default: (unset)
  timeout:
    description: "The deadline for the whole run. 0 checks once and waits for nothing. Default: 9m."
    default: (unset)
  poll_interval:
    description: "The longest pause between checks. Default: 3s, or more if there is much to wait for."
    default: (unset)
  permission_grace:
    description: "How long to retry a denial, for a role that was just granted. Default: 0s."
    default: (unset)
  command:
    description: "The command, if the command line has none: apply (the default), plan, wait, list, validate or permissions."
    default: (unset)
  config:
    description: "The config file. Default: latch.yaml or latch.yml, unless another setting makes a target."
    default: (unset)
  config_yaml:
    description: "The config itself, in place of a file."
    default: (unset)
  only:
    description: "Run only the targets with these ids."
    default: (unset)
  output_dir:
    description: "Where the output files go. Default: /workspace if it exists, else the working directory."
    default: (unset)
  log:
    description: "error, warn, info (the default) or debug, which logs each request."
    default: (unset)
  log_format:
    description: "text, json (the default on Cloud Run) or github (the default in GitHub Actions)."
    default: (unset)
  request_timeout:
    description: "The limit for one request. Waiting on a Compute operation gets five times as long. Default: 30s."
    default: (unset)
  propagation_grace:
    description: "How long to retry a service account or backend that IAP cannot see yet. Default: 2m."
    default: (unset)
  post_release:
    description: "false turns off the Action's post step, so the addresses that the step admits stay until they expire. Default: true."
    default: (unset)
  address_url:
    description: "The service that tells the runner's address, for `self`. Default: `https://checkip.amazonaws.com`."
    default: (unset)
  if_missing:
    description: "wait (the default), or skip, for a clean-up step whose cluster or resource may be gone."
    default: (unset)
  export_custom_routes:
    description: "Whether to send custom routes to the peer."
    default: (unset)
  import_custom_routes:
    description: "Whether to accept the peer's custom routes."
    default: (unset)
  export_subnet_routes_with_public_ip:
    description: "Whether to send subnet routes with public addresses."
    default: (unset)
  import_subnet_routes_with_public_ip:
    description: "Whether to accept the peer's subnet routes with public addresses."
    default: (unset)
  peering:
    description: "The peering's name. Default: the peering of the cluster's control plane."
    default: (unset)
  network:
    description: "The peering's network. Default: the cluster's."
    default: (unset)
  service:
    description: "The Kubernetes Service, as NAMESPACE/NAME. To revoke, or to wait for protected or gone, it may be `NAMESPACE/*` or `*/*`."
    default: (unset)
  port:
    description: "The Service's port, by number or name. Needed only if several are load balanced."
    default: (unset)
  except:
    description: "The apps that a wildcard leaves out, as NAMESPACE/NAME, `NAMESPACE/*` or a backend service's name."
    default: (unset)
  match:
    description: "What to do if several backend services match: one fails, and all acts on each. Default: one, or all if the target only revokes."
    default: (unset)
  cluster_uid:
    description: "The UID of the cluster's kube-system namespace, as proof that a NEG is this cluster's."
    default: (unset)
  iap_members:
    description: "The members to let through IAP, such as group:dev@example.com."
    default: (unset)
  iap_remove_members:
    description: "The members to revoke. The run fails if one of them can still get in."
    default: (unset)
  iap_exclusive:
    description: "Whether to revoke everybody but the given members, and fail if another grant admits anybody."
    default: (unset)
  iap_allow_others:
    description: "The members whose other grants fail no check. True turns every check off."
    default: (unset)
  wait_for:
    description: "Any of iap, protected, healthy, address and certificate; or gone, after the app is deleted."
    default: (unset)
  url:
    description: "Wait until this URL answers and, if IAP is asked for, until IAP guards it."
    default: (unset)
  sign_in_as:
    description: "Then wait until the URL lets this service account through IAP."
    default: (unset)
  authorize:
    description: "The addresses to admit to the control plane for an hour. `self` is this runner's."
    default: (unset)
  release:
    description: "The addresses to remove, if gke-latch added them with an expiry."
    default: (unset)
  dns_access:
    description: "Whether the DNS endpoint takes outside traffic."
    default: (unset)
  global_access:
    description: "Whether the private endpoint answers other regions."
    default: (unset)
  reachable:
    description: "Whether to wait until the Kubernetes API answers this runner."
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
