# Builds one of the Dockerfile's images on Cloud Build. `wgan vertex images --cloud-build` prints the commands.
steps:
  - name: gcr.io/cloud-builders/docker
    env: [DOCKER_BUILDKIT=1]
    args:
      - build
      - --target=${_TARGET}
      - --build-arg=GPU=${_GPU}
      - --build-arg=FEATURES=${_FEATURES}
      - --build-arg=BACKBONE=${_BACKBONE}
      - --build-arg=TRUE_FID=${_TRUE_FID}
      - --build-arg=TENSORFLOW=${_TENSORFLOW}
      - --build-arg=BASE=${_BASE}
      - --tag=${_IMAGE}
      - .
images: ["${_IMAGE}"]
substitutions:
  _GPU: ""
  _FEATURES: random
  _BACKBONE: random
  _TRUE_FID: random
  _TENSORFLOW: 2.20.0
  _BASE: debian:trixie-slim
options:
  logging: GCS_ONLY  # So the account that builds needs no role on the project, and gcloud can show the log.
timeout: 3600s
