# yaml-language-server: $schema=../latch.schema.json
project: shop
cluster: prod

peerings:
  control_plane:
    export_custom_routes: true
  build_pool:
    name: servicenetworking-googleapis-com
    export_custom_routes: true

backends:
  jenkins:
    service: ci/jenkins
    port: 8080
    iap:
      members: [group:dev@example.com]

negs:
  api: {service: shop/api, port: 80}

authorized_networks:
  runner:
    add: [{cidr: 203.0.113.7/32, name: ci, expires_after: 1h}]

node_tags:
  webhooks: {pools: [nodes], add: [allow-webhooks]}
