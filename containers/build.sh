#!/usr/bin/env bash
# Builds poremark's images under the names that the pipeline's --registry expects.
set -euo pipefail

usage() {
    cat >&2 <<'END'
Usage: containers/build.sh [--push] [--sandbox] ENGINE REGISTRY [cpu] [cuda] [tools]

  ENGINE         docker, apptainer or singularity
  REGISTRY       for docker, a registry path, or localhost; for the others, a folder
  --push         push the Docker images
  --sandbox      write folders instead of SIF files
  BASE           in the environment: another Debian image, or a folder made by debootstrap
  TORCH_BACKEND  in the environment: cu126 for a cuda image that suits older drivers and the V100;
                 pypi for the others, where PyTorch's CPU-only index is out of reach
  HIFIASM        in the environment: a hifiasm program to put in the tools image; Debian has none
END
    exit 2
}

push=false sandbox=false
while [[ ${1:-} == -* ]]; do
    case $1 in
        --push) push=true ;;
        --sandbox) sandbox=true ;;
        *) usage ;;
    esac
    shift
done
[[ $# -ge 2 && $1 =~ ^(docker|apptainer|singularity)$ ]] || usage
engine=$1 registry=${2%/}
shift 2
(($#)) || set -- cpu cuda tools
for image; do [[ $image =~ ^(cpu|cuda|tools)$ ]] || usage; done
command -v "$engine" >/dev/null || { echo "Error: $engine is not on PATH" >&2; exit 1; }

root=$(realpath "$(dirname "$0")/..")
version=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' "$root/pyutils/poremark/__init__.py")
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
tar -C "$root" -c --exclude __pycache__ LICENSE Makefile README.md pyproject.toml main.nf nextflow.config \
    nextflow_schema.json bin conf containers modules pyutils setup | tar -C "$context" -x
[[ -z ${HIFIASM:-} ]] || cp "$HIFIASM" "$context/hifiasm"

base=${BASE:-$(sed -n 's/^ARG BASE=//p' "$root/containers/Dockerfile")}
for image; do
    options=(--build-arg "IMAGE=$image" --build-arg "BASE=$base" --build-arg "TORCH_BACKEND=${TORCH_BACKEND:-default}")
    if [[ $engine == docker ]]; then
        name=$registry/poremark-$image:$version
        docker build "${options[@]}" --file "$context/containers/Dockerfile" --tag "$name" "$context"
        if $push; then docker push "$name"; fi
    else
        name=$registry/poremark-$image-$version
        if $sandbox; then options+=(--sandbox); else name+=.sif; fi
        if [[ -e $base ]]; then bootstrap=localimage; else bootstrap=docker; fi
        mkdir -p "$registry"
        "$engine" build --force "${options[@]}" --build-arg "BOOTSTRAP=$bootstrap" --build-arg "SOURCE=$context" \
            "$name" "$context/containers/poremark.def"
    fi
done
echo "Run the pipeline with: -profile $engine --registry $registry"
