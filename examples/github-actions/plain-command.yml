# Opens the control plane, deploys and closes it again, with a release's binary in place of the
# Action. That needs neither Docker nor a public image, but it has no post step.
# Replace OWNER/NAME and v1.2.3 with your copy of gke-latch and one of its releases. Copy the checksum
# of gke-latch-Linux-x86_64.tar.gz from that release's SHA256SUMS to the variable GKE_LATCH_SHA256.
name: Deploy with a plain command

on:
  push:
    branches: [main]

permissions: {}

jobs:
  deploy:
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      id-token: write
    env:
      LATCH_PROJECT: shop
      LATCH_CLUSTER: prod
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.SERVICE_ACCOUNT }}

      # The checksum is kept outside the release, so an archive that was replaced there is refused.
      - name: Install gke-latch
        run: |
          archive=$RUNNER_TEMP/gke-latch.tar.gz
          gh release download v1.2.3 --repo OWNER/NAME --pattern gke-latch-Linux-x86_64.tar.gz --output "$archive"
          echo "$SHA256  $archive" | sha256sum --check --strict
          tar -xzf "$archive" -C "$RUNNER_TEMP" gke-latch
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"
        env:
          SHA256: ${{ vars.GKE_LATCH_SHA256 }}
          # If your copy is private, store a token that can read it in this secret.
          GH_TOKEN: ${{ secrets.GKE_LATCH_TOKEN || github.token }}

      - name: Open
        id: open
        run: gke-latch
        env:
          LATCH_AUTHORIZE: self
          LATCH_REACHABLE: true

      - uses: google-github-actions/get-gke-credentials@v3
        with:
          project_id: shop
          cluster_name: prod
          location: europe-west1

      - run: kubectl apply -f k8s/

      # This releases the very address that was admitted. If Open was killed before it could say
      # which, the address is looked up again. It goes even if another job relies on it, so drop this
      # step if your runners share an address.
      - name: Close
        if: always() && steps.open.outcome != 'skipped'
        run: gke-latch
        env:
          LATCH_RELEASE: ${{ steps.open.outputs.access_self || 'self' }}
