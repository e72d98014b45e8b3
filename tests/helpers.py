"""Running scripts as users do, and making inputs without the code under test."""

import csv
import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent


def attempt(*arguments, **options):
    return subprocess.run([str(argument) for argument in arguments], capture_output=True, text=True, **options)


def run(*arguments, **options):
    result = attempt(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def fails(*arguments, **options):
    """The one error line of a command that must fail cleanly."""
    result = attempt(*arguments, **options)
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error:")]
    assert result.returncode != 0 and len(errors) == 1 and "Traceback" not in result.stderr, result.stderr
    return errors[0]


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def random_dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def revcomp(sequence):
    return sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))


def substituted(genome, positions):
    bases = list(genome)
    for position in positions:
        bases[position] = "CGTA"["ACGT".index(bases[position])]
    return "".join(bases)


def with_errors(rng, sequence, rate):
    """Equal shares of substitutions, deletions and insertions."""
    bases = []
    for base in sequence:
        kind = int(3 * rng.random() / rate) if rate else 3
        bases.append([rng.choice("ACGT".replace(base, "")), "", base + rng.choice("ACGT")][kind] if kind < 3 else base)
    return "".join(bases)


def noisy_reads(rng, genome, depth, length=3000, rate=0.05, circular=False, prefix="read"):
    """Reads by name, from both strands, covering the ends as deeply as the middle."""
    reads = {}
    for number in range(depth * (len(genome) + length * (not circular)) // length):
        start = rng.randrange(0 if circular else 200 - length, len(genome) - 200 * (not circular))
        piece = (genome + genome * circular)[max(0, start) : start + length]
        reads[f"{prefix}{number}"] = with_errors(rng, revcomp(piece) if rng.random() < 0.5 else piece, rate)
    return reads


def write_fasta(path, records):
    Path(path).write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()), encoding="utf-8")
    return Path(path)


def read_fasta(path):
    entries = [entry.split("\n", 1) for entry in Path(path).read_text(encoding="utf-8").split(">")[1:]]
    return {title.split()[0]: sequence.replace("\n", "") for title, sequence in entries}
