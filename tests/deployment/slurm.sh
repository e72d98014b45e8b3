#!/usr/bin/env bash
# Starts a one-node Slurm of its own on loopback, runs the pipeline on it, and stops it. Needs root.
# shellcheck source=tests/deployment/common.sh
source "$(dirname "$0")/common.sh"

((EUID == 0)) || fail "slurmd must run as root"
daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null; wait' EXIT

mkdir state spool
read -r controller_port node_port < <("$root/.venv/bin/python" -c '
import socket
print(*(server.getsockname()[1] for server in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]))')
export SLURM_CONF=$scratch/slurm.conf
cat >slurm.conf <<END
ClusterName=poremark
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
JobCompType=jobcomp/filetxt
JobCompLoc=$scratch/jobs.txt
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8192 Gres=gpu:pretend:1
PartitionName=other Nodes=ALL Default=YES State=INACTIVE
PartitionName=work Nodes=ALL
PartitionName=cards Nodes=ALL
END
# Slurm only schedules a GPU that has a device file.
echo 'Name=gpu Type=pretend File=/dev/zero' >gres.conf

mungekey --keyfile munge.key
munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" 2>munged.log &
daemons+=($!)
for _ in {1..30}; do [[ -S munge.socket ]] || sleep 1; done
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D -N localhost 2>slurmd.log &
daemons+=($!)
idle() { [[ $(sinfo --noheader --partition work --format %t 2>/dev/null) == idle ]]; }
for _ in {1..30}; do idle || sleep 1; done
idle || fail "Slurm did not start"

simulate 8
write_cpu_basecaller
echo "executor.pollInterval = '1 sec'" >quick.config
"$root/.venv/bin/nextflow" run "$root" -ansi-log false -profile slurm,gpu -c quick.config \
    --queue work --gpu_queue cards --gpu_type pretend --max_cpus 2 --max_memory 4.GB --max_time 30.m \
    --signal data/reads.pod5 --reference data/genome.fasta --basecallers on_cpu.csv --depth_replicates 0

expect_identity results starter 0.9
tasks=$(find work -name .command.run | wc -l)
for _ in {1..10}; do [[ $(grep -c JobState=COMPLETED jobs.txt) == "$tasks" ]] || sleep 1; done
[[ $(grep -c 'JobState=COMPLETED .*TimeLimit=30 ' jobs.txt) == "$tasks" ]] || fail "Slurm did not run all $tasks tasks"
[[ $(grep Partition=cards jobs.txt) == *Name=nf-CALL_BASECALL_ENGINE* && $(grep -c Partition=cards jobs.txt) == 2 ]] ||
    fail "the GPU queue should have had the engine's check and its task, and no other"
grep -qx '#SBATCH --gres=gpu:pretend:1' work/??/*/.command.run || fail "no task asked for the GPU"
pass "$tasks tasks on Slurm"
