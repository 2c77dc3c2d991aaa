# Your app's image. It must listen on port 8080, and answer / with 200.
image: ""
host: shop.example.com

# The name of a reserved global address. The host's DNS record must already point to it, or the
# certificate is never issued.
address: shop

# To use an existing Gateway in place of an Ingress, name it here. The address and the certificate
# are then the Gateway's, and its listener must allow routes from this namespace.
gateway:
  name: ""
  namespace: gateways
  # Optional: an OAuth client of your own for IAP. Set both values or neither. Without one, IAP uses
  # Google's client, which admits only your organisation's users.
  # Google's own templates leave the client out, but the published types of GCPBackendPolicy require
  # it. If GKE refuses the policy, the route may serve without IAP. So run gke-latch after each
  # deploy: its grant fails unless IAP is on.
  clientID: ""
  clientSecret: ""
