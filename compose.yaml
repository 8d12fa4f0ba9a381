services:
  postmood:
    build: .
    # The server has no authentication, so it is published on loopback only.
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
      - 127.0.0.1:8002:8002
    # Requests and tensors pass between Triton's processes through /dev/shm; Docker's 64 MB is too small.
    shm_size: 4gb
    init: true
    stop_grace_period: 1m
    volumes:
      - cache:/var/cache/postmood
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  cache:
