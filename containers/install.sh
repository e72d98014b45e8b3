#!/usr/bin/env bash
# Turns a Debian base into the image named by the argument: cpu, cuda or tools. Both recipes run this, as root.
# TORCH_BACKEND chooses PyTorch's build: cpu, pypi (which has the newest CUDA), or an older CUDA such as cu126.
set -euo pipefail

image=$1
source=$(realpath "$(dirname "$0")/..")
home=/opt/poremark
scratch=$(mktemp -d -p /opt)

case $image in
    cpu) purposes=(core) package="${source}[engine]" ;;
    cuda) purposes=(core) package="${source}[engine]" ;;
    tools) purposes=(core polish assemble) package=$source ;;
    *) echo "Error: there is no image '$image'; there are cpu, cuda and tools" >&2; exit 2 ;;
esac
case $image:${TORCH_BACKEND:-} in
    cuda:cu*) export UV_TORCH_BACKEND=$TORCH_BACKEND ;;
    cuda:* | *:pypi) ;;
    *) export UV_TORCH_BACKEND=cpu ;;
esac

"$source/setup/system-packages.sh" "${purposes[@]}"
mapfile -t needed < <(apt-mark showmanual)
"$source/setup/system-packages.sh" build

export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt TMPDIR=$scratch
export UV_CACHE_DIR=$scratch/cache UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
python3 -m pip install -q --no-cache-dir --root-user-action ignore --target "$scratch/uv" \
    "uv==$(sed -n 's/^UV_VERSION := //p' "$source/Makefile")"

install_into() {
    "$scratch/uv/bin/uv" venv -q --python /usr/bin/python3 "$1"
    # Each build of PyTorch fixes its own CUDA libraries.
    grep -Ev '^(nvidia-|cuda-|triton)' "$source/setup/$2" >"$scratch/constraints.txt"
    "$scratch/uv/bin/uv" pip install -q --python "$1" --constraints "$scratch/constraints.txt" "$3"
}

# Without this pyabpoa compiles for the processor that builds the image, and crashes on older ones.
[[ $(uname -m) != x86_64 ]] || export AVX2=1
install_into $home requirements.txt "$package"
if [[ $image == tools ]]; then
    install_into $home/share/medaka medaka-requirements.txt medaka
    ln -s ../share/medaka/bin/medaka $home/bin/medaka
    [[ ! -f $source/hifiasm ]] || install "$source/hifiasm" $home/bin/
fi
cp "$source/containers/task-environment.sh" $home/

# Triton compiles C while it runs, so the CUDA image keeps its compiler.
if [[ $image != cuda ]]; then
    apt-mark showmanual | xargs apt-mark auto >/dev/null
    apt-mark manual "${needed[@]}" >/dev/null
    DEBIAN_FRONTEND=noninteractive apt-get autoremove -y -qq --purge \
        -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false >/dev/null
fi

PATH=$home/bin:$PATH NUMBA_CACHE_DIR=$home/kernels "$source/containers/warm-up.sh"
chmod -R a+rX $home
apt-get clean
rm -rf "$scratch" /var/lib/apt/lists/*
