#!/usr/bin/env bash
# Builds the images on a base from debootstrap, and runs the pipeline in them with nothing of the host to lean on.
# Needs root, for debootstrap, and Apptainer. IMAGES names a folder of images to check instead of building them.
# shellcheck source=tests/deployment/common.sh
source "$(dirname "$0")/common.sh"

command -v apptainer >/dev/null || fail "apptainer is not on PATH; conda-forge has it"

if [[ -z ${IMAGES:-} ]]; then
    IMAGES=$scratch/images
    debootstrap --variant=minbase bookworm base >debootstrap.log
    # The build then trusts the same package mirrors as this machine.
    [[ ! -d /usr/local/share/ca-certificates ]] || cp -r /usr/local/share/ca-certificates base/usr/local/share/
    # It runs in a user namespace, which has one user and no devices of its own.
    echo 'APT::Sandbox::User "root";' >base/etc/apt/apt.conf.d/90one-user
    mkdir -p base/usr/local/share/fonts # or fontconfig would make it, for another group
    chown -hR 0:0 base
    find base/dev -mindepth 1 -delete
    BASE=$scratch/base TORCH_BACKEND=${TORCH_BACKEND:-pypi} unshare --map-root-user \
        "$root/containers/build.sh" --sandbox apptainer "$IMAGES"
fi

cat >sealed.config <<'END'
process.stageInMode = 'copy'
apptainer.autoMounts = false
apptainer.runOptions = '--userns --no-mount tmp,cwd,bind-paths -B "$NXF_TASK_WORKDIR"'
END

# This basecaller reports what its task can reach before it calls, so the seal is tested where the pipeline runs.
cat >tools.toml <<END
[sealed]
signal = "pod5"
default_model = "starter"
version = "poremark version"
command = '''
for path in "$root" "$HOME/.nextflow" "$scratch/data" "$(realpath "$root/.venv/bin/python")"; do
    if [[ \$path != /usr/* && -e \$path ]]; then echo "Error: the task can see \$path" >&2; exit 1; fi
done
for path in /tmp /var/tmp /opt/poremark "$HOME"; do
    if touch "\$path/probe" 2>/dev/null; then echo "Error: the task can write in \$path" >&2; exit 1; fi
done
poremark-basecall "\$model" "\$signal" --threads "\$threads" -o "\$output/calls.bam"'''
END
printf '%s\n' name,tool,model starter,poremark,starter sealed,sealed, >basecallers.csv
printf '%s\n' sample,reference,signal,kit,barcode one,data/genome.fasta,data/reads.pod5,SQK-NBD114-24,barcode01 >samples.csv

run_sealed() {
    "$root/.venv/bin/nextflow" run "$root" -ansi-log false -c sealed.config --registry "$IMAGES" --depth_replicates 0 "$@"
}

simulate 20
run_sealed -profile apptainer --input samples.csv --basecallers basecallers.csv --tool_table tools.toml \
    --train --train_epochs 0.5 --chunk_size 600 --test_fraction 0.3
for basecaller in starter sealed trained; do expect_identity results $basecaller 0.85; done

write_cpu_basecaller
run_sealed -profile apptainer,gpu --signal data/reads.pod5 --reference data/genome.fasta --basecallers on_cpu.csv \
    --polish racon,medaka --medaka_model r1041_e82_400bps_sup_v5.2.0 --outdir polished
expect_identity polished starter 0.9
for polisher in racon medaka; do
    compgen -G "polished/consensus/*/starter/${polisher}_errors/summary.json" >/dev/null || fail "$polisher gave nothing"
done

for image in cpu cuda tools; do grep -qs "poremark-$image-" work/??/*/.command.run || fail "no task ran in $image"; done
outside=$(grep -L 'apptainer exec' work/??/*/.command.run || true)
[[ -z $outside ]] || fail "these tasks ran outside a container: $outside"
pass "$(find work -name .command.run | wc -l) tasks in sealed containers"
