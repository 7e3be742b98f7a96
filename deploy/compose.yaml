# Three members on one machine: docker compose -f deploy/compose.yaml up --build
# Clients connect to 127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183.
name: troupe

x-member: &member
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  # troupe fits Go's heap and its budget for clients to this limit. Raise it for a large tree.
  mem_limit: 1g
  healthcheck:
    test: [CMD, /healthcheck.sh]
    interval: 10s
    timeout: 10s

x-settings: &settings
  ZOO_SERVERS: server.1=zoo1:2888:3888;2181 server.2=zoo2:2888:3888;2181 server.3=zoo3:2888:3888;2181

services:
  zoo1:
    <<: *member
    hostname: zoo1
    environment:
      <<: *settings
      ZOO_MY_ID: "1"
    ports: ["127.0.0.1:2181:2181"]
    volumes: ["zoo1-data:/data", "zoo1-datalog:/datalog"]
  zoo2:
    <<: *member
    hostname: zoo2
    environment:
      <<: *settings
      ZOO_MY_ID: "2"
    ports: ["127.0.0.1:2182:2181"]
    volumes: ["zoo2-data:/data", "zoo2-datalog:/datalog"]
  zoo3:
    <<: *member
    hostname: zoo3
    environment:
      <<: *settings
      ZOO_MY_ID: "3"
    ports: ["127.0.0.1:2183:2181"]
    volumes: ["zoo3-data:/data", "zoo3-datalog:/datalog"]

volumes:
  zoo1-data:
  zoo1-datalog:
  zoo2-data:
  zoo2-datalog:
  zoo3-data:
  zoo3-datalog:
