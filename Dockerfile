# `wgan vertex images` prints the commands that build these. scripts/check-images.sh builds and tries them with buildah.
# The two that train run as root: Dataflow mounts folders that only root may write, and Google's TPU images set no user either.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS base
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir uv==0.13.15
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    VIRTUAL_ENV=/opt/venv UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 PYTHONUNBUFFERED=1 LANG=C.UTF-8
# The checkout's own/ folder holds your networks, and own/requirements.txt what else they import.
ENV PYTHONPATH=/opt/wgan/own
WORKDIR /opt/wgan


# The training job on a TPU: no TFX, which cannot share an environment with tensorflow-tpu.
# TENSORFLOW=2.19.1 needs BASE=debian:bookworm-slim, for its Python 3.11.
FROM base AS trainer-tpu
ARG TENSORFLOW=2.20.0
COPY requirements/image-trainer-tpu-${TENSORFLOW}.txt requirements.txt
RUN uv pip install --no-deps --requirement requirements.txt
COPY . .
RUN [ ! -e own/requirements.txt ] || uv pip install --constraint requirements.txt --requirement own/requirements.txt
RUN uv pip install --no-deps . && rm -rf build weights
WORKDIR /root
ENTRYPOINT ["python", "-m", "wgan.trainer"]


# `wgan serve` alone, as behind a Vertex endpoint. It has no TensorFlow.
FROM base AS serving
COPY requirements/image-serving.txt requirements.txt
RUN uv pip install --no-deps --requirement requirements.txt
COPY . .
RUN uv pip install --no-deps ./light && rm -rf light/build weights own
USER nobody
WORKDIR /tmp
ENTRYPOINT ["wgan", "serve", "--host", "0.0.0.0"]


# Vertex's steps, Dataflow's workers, and training on GPUs or CPUs.
FROM base AS pipeline
# Any value adds CUDA.
ARG GPU=
COPY requirements/image-pipeline${GPU:+-gpu}.txt requirements.txt
RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ python3-dev \
 && uv pip install --no-deps --requirement requirements.txt \
 && apt-get purge -y --auto-remove g++ python3-dev \
 && rm -rf /var/lib/apt/lists/*
COPY --from=apache/beam_python3.13_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY . .
RUN [ ! -e own/requirements.txt ] || uv pip install --constraint requirements.txt --requirement own/requirements.txt
RUN uv pip install --no-deps . && rm -rf build
# The second is where Vertex mounts the GPU's driver.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    XDG_CACHE_HOME=/opt/wgan/cache
WORKDIR /root
# Bakes in these networks' weights, so that no step downloads them. Files in weights/ end up in /opt/wgan/weights.
# The secret is optional: Hugging Face limits anonymous downloads by address.
ARG FEATURES=random
ARG BACKBONE=random
ARG TRUE_FID=random
RUN --mount=type=secret,id=hf_token HF_TOKEN_PATH=/run/secrets/hf_token \
    python -m wgan.trainer.backbones.weights "${FEATURES}" "${BACKBONE}" "${TRUE_FID}"
# Dataflow starts this; Vertex's steps and endpoints bring their own command.
ENTRYPOINT ["/opt/apache/beam/boot"]
