# The cpu, cuda or tools image, for Docker. containers/build.sh gives the arguments and a clean copy of the source.
ARG BASE=debian:12.11-slim
FROM ${BASE}

ARG IMAGE=cpu
ARG TORCH_BACKEND=default
COPY . /opt/poremark-source
RUN /opt/poremark-source/containers/install.sh "${IMAGE}"

# Google Batch mounts the host's driver at /usr/local/nvidia.
ENV PATH=/opt/poremark/bin:${PATH}:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    BASH_ENV=/opt/poremark/task-environment.sh \
    LANG=C.UTF-8
