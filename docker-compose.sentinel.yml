# Adds two replicas and three Sentinels to docker-compose.yml. See docs/guides/failover.md.
#   docker compose -f docker-compose.yml -f docker-compose.sentinel.yml up --build --detach

x-member: &member
  image: redis:7.2-alpine
  entrypoint: [sh, /redis-member]
  environment:
    FIRST_PRIMARY: ${REDIS_NETWORK:-172.29.63}.11 6379
  restart: unless-stopped

x-script: &script ./docker/redis-member:/redis-member:ro

x-sentinel: &sentinel
  <<: *member
  command: [sentinel]
  healthcheck:
    test: [CMD-SHELL, redis-cli -p 26379 sentinel ckquorum loopline | grep -q ^OK]
    interval: 2s
    timeout: 3s
    retries: 30

x-role: &role
  environment:
    REDIS_URL: redis+sentinel://sentinel-1,sentinel-2,sentinel-3/loopline
  networks: [default, store]
  depends_on:
    sentinel-1:
      condition: service_healthy

services:
  redis:
    <<: *member
    command: [primary]
    volumes: [*script, "redis:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.11

  redis-2:
    <<: *member
    command: [replica]
    volumes: [*script, "redis-2:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.12

  redis-3:
    <<: *member
    command: [replica]
    volumes: [*script, "redis-3:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.13

  sentinel-1:
    <<: *sentinel
    volumes: [*script, "sentinel-1:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.21

  sentinel-2:
    <<: *sentinel
    volumes: [*script, "sentinel-2:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.22

  sentinel-3:
    <<: *sentinel
    volumes: [*script, "sentinel-3:/data"]
    networks:
      store:
        ipv4_address: ${REDIS_NETWORK:-172.29.63}.23

  bot: *role
  worker: *role

networks:
  # The addresses are fixed: Sentinels remember them, and a stopped container's name does not resolve.
  store:
    internal: true
    ipam:
      config:
        - subnet: ${REDIS_NETWORK:-172.29.63}.0/24
          ip_range: ${REDIS_NETWORK:-172.29.63}.128/25

volumes:
  redis-2:
  redis-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:
