# Gives each pull request its own copy of the chart in examples/helm, behind IAP, and removes it
# when the request closes. Anybody who can push a branch can use the account and the secrets of the
# environment `preview`, so previews have a project of their own.
# They share a Gateway `gateways/previews` that serves *.preview.example.com, so none waits for DNS
# or a certificate.
# Replace OWNER/NAME@v1.2.3 with your copy of gke-latch and one of its releases.
name: Preview

on: # zizmor: ignore[dangerous-triggers] The job `close` checks nothing out.
  pull_request:
    types: [opened, reopened, synchronize, closed]
  # Only this event runs for a request that is closed with a merge conflict. GitHub blocks it in a
  # public repository, unless a policy allows it. Where both run, the second has nothing to remove.
  pull_request_target:
    types: [closed]

permissions: {}

# A clean-up must not overtake the same request's deployment.
concurrency: preview-${{ github.event.number }}

env:
  PREVIEW: pr-${{ github.event.number }}
  LATCH_PROJECT: shop-previews
  LATCH_CLUSTER: staging

jobs:
  open:
    # A request from a fork cannot sign in to Google, so it is skipped.
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: preview
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.SERVICE_ACCOUNT }}

      - uses: google-github-actions/get-gke-credentials@v3
        with:
          project_id: shop-previews
          cluster_name: staging
          location: europe-west1

      # Build and push this tag of your app in an earlier step.
      - id: install
        run: >-
          helm upgrade web ./helm --install --wait --namespace "$PREVIEW" --create-namespace
          --set image="$IMAGE:$GITHUB_SHA" --set host="$PREVIEW.preview.example.com" --set gateway.name=previews
          --set-literal gateway.clientID="$CLIENT_ID" --set-literal gateway.clientSecret="$CLIENT_SECRET"
        env:
          IMAGE: ${{ vars.APP_IMAGE }}
          # Leave these two unset to use Google's OAuth client.
          CLIENT_ID: ${{ vars.IAP_CLIENT_ID }}
          CLIENT_SECRET: ${{ secrets.IAP_CLIENT_SECRET }}

      - id: latch
        uses: OWNER/NAME@v1.2.3
        with:
          service: ${{ env.PREVIEW }}/web
          iap_members: group:dev@example.com
          wait_for: healthy
          url: https://${{ env.PREVIEW }}.preview.example.com/
          timeout: 20m

      # If GKE refused the chart's IAP policy, the app may be serving everybody.
      - name: Uninstall a preview that was not seen behind IAP
        if: always() && steps.install.outcome != 'skipped' && steps.latch.outcome != 'success'
        run: helm uninstall web --namespace "$PREVIEW" --ignore-not-found

  # Never add a checkout of the request here: pull_request_target runs with the default branch's trust.
  close:
    if: github.event.action == 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: preview
    permissions:
      id-token: write
    steps:
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.SERVICE_ACCOUNT }}

      - uses: google-github-actions/get-gke-credentials@v3
        with:
          project_id: shop-previews
          cluster_name: staging
          location: europe-west1

      - run: helm uninstall web --namespace "$PREVIEW" --ignore-not-found

      # A leftover backend service or NEG would use up quota unnoticed, so it fails the job.
      - uses: OWNER/NAME@v1.2.3
        with:
          service: ${{ env.PREVIEW }}/web
          wait_for: gone

      - run: kubectl delete namespace "$PREVIEW" --ignore-not-found
