# The service on one machine, in the shape that it has on several. See docs/deploying.md.
name: giveortake

x-confined: &confined
  read_only: true
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-giveortake: &giveortake
  <<: *confined
  image: giveortake:0.1.0
  build: ..
  user: "10001"
  tmpfs: [/tmp]
  # Each container's own cache and files in transit.
  volumes: [/data]
  stop_grace_period: 60s
  depends_on:
    database: {condition: service_healthy}
    objects: {condition: service_healthy}

x-stores: &stores
  GIVEORTAKE_DATABASE_URL: postgresql://giveortake:${DATABASE_PASSWORD:?}@database:5432/giveortake
  GIVEORTAKE_STORAGE_URL: s3://giveortake?endpoint=http://objects:8333
  AWS_ACCESS_KEY_ID: giveortake
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?}

services:
  api:
    <<: *giveortake
    command: [api]
    environment:
      <<: *stores
      GIVEORTAKE_API_KEY: ${GIVEORTAKE_API_KEY:?}
    ports: ["127.0.0.1:8000:8000"]
    deploy:
      resources:
        limits: {cpus: "2", memory: 3g}

  worker:
    <<: *giveortake
    command: [worker]
    environment:
      <<: *stores
      GIVEORTAKE_JOB_MEMORY_MB: "3500"
    # The image's check asks the API, and a worker has none.
    healthcheck: {disable: true}
    deploy:
      replicas: 2
      resources:
        limits: {cpus: "2", memory: 8g}

  database:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: giveortake
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP, since the server that runs while the database is first made answers on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=giveortake]
      interval: 5s
      retries: 24
    deploy:
      resources:
        limits: {cpus: "2", memory: 2g}

  objects:
    <<: *confined
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    command: [server, -dir=/data, -s3, -master.volumeSizeLimitMB=1024, -volume.max=0]
    environment:
      AWS_ACCESS_KEY_ID: giveortake
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?}
    tmpfs: [/tmp]
    volumes: ["objects:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://objects:8333/healthz"]
      interval: 5s
      retries: 24
    deploy:
      resources:
        limits: {cpus: "2", memory: 2g}

volumes:
  database:
  objects:
