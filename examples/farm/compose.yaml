# Written by `edged testbed compose`.
#
#   edged testbed image      # once for each build of edged; it pulls nothing
#   docker compose up -d
#   docker compose exec office edged peers
#   docker compose exec links edged testbed cut office     # or: heal, link, links
#   docker compose down --volumes

x-node: &node
  image: localhost/edged-testbed
  depends_on: [links]
  environment:
    EDGED_DIR: /var/lib/edged
  # A node's only network is a TUN device, which it lends to the links service.
  network_mode: none
  cap_add: [NET_ADMIN]
  devices: [/dev/net/tun]
  # Healthy once the daemon is ready and knows every other node's tables.
  healthcheck:
    test: [CMD, edged, testbed, formed]
    interval: 5s
    timeout: 10s
    start_period: 2m

services:
  office:
    <<: *node
    command: [edged, testbed, host, 10.77.0.1]
    cpus: 1
    mem_limit: 1024m
    memswap_limit: 1024m
    volumes:
      - state-office:/var/lib/edged
      - ./data/office:/data/sales:ro

  barn:
    <<: *node
    command: [edged, testbed, host, 10.77.0.2]
    cpus: 1
    mem_limit: 512m
    memswap_limit: 512m
    volumes:
      - state-barn:/var/lib/edged
      - ./data/barn:/data/fields:ro

  north:
    <<: *node
    command: [edged, testbed, host, 10.77.0.3]
    cpus: 0.5
    mem_limit: 512m
    memswap_limit: 512m
    volumes:
      - state-north:/var/lib/edged
      - ./data/north:/data/readings:ro

  south:
    <<: *node
    command: [edged, testbed, host, 10.77.0.4]
    cpus: 0.5
    mem_limit: 512m
    memswap_limit: 512m
    volumes:
      - state-south:/var/lib/edged
      - ./data/south:/data/readings:ro

  shop:
    <<: *node
    command: [edged, testbed, host, 10.77.0.5]
    cpus: 0.5
    mem_limit: 512m
    memswap_limit: 512m
    volumes:
      - state-shop:/var/lib/edged

  # Gives each node its identity and its edged.toml, then carries their packets.
  links:
    image: localhost/edged-testbed
    command: [edged, testbed, shaper]
    network_mode: none
    cap_add: [SYS_NICE]
    healthcheck:
      test: [CMD, edged, testbed, links]
      interval: 5s
      timeout: 10s
    volumes:
      - state-office:/nodes/office
      - state-barn:/nodes/barn
      - state-north:/nodes/north
      - state-south:/nodes/south
      - state-shop:/nodes/shop
    environment:
      EDGED_TOPOLOGY: |
        [nodes.office]
        level = 2

        [nodes.office.tables]
        [nodes.office.tables.sales]
        path = '/data/sales/sales.csv'

        [nodes.barn]
        level = 1

        [nodes.barn.tables]
        [nodes.barn.tables.fields]
        level = 0
        path = '/data/fields/fields.csv'

        [nodes.north]
        level = 0
        tags = ['field']

        [nodes.north.tables]
        [nodes.north.tables.readings]
        path = '/data/readings/readings.csv'

        [nodes.south]
        level = 0
        tags = ['field']

        [nodes.south.tables]
        [nodes.south.tables.readings]
        path = '/data/readings/readings.csv'

        [nodes.shop]
        level = 0

        [default_link]
        delay = "80ms"
        rate = "2Mbit"
        loss = "0%"

        [links]
        office.barn = { delay = "4ms", rate = "100Mbit", loss = "0%" }
        office.shop = { delay = "10ms", rate = "20Mbit", loss = "0%" }
        barn.north = { delay = "20ms", rate = "10Mbit", loss = "0%" }
        barn.south = { delay = "40ms", rate = "5Mbit", loss = "0.5%" }

volumes:
  state-office:
  state-barn:
  state-north:
  state-south:
  state-shop:
