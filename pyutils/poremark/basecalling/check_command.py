"""`poremark-check-backend`: the self-check of a model's fast paths, for the user to read or for tasks to take."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from poremark.backends.check_files import compile_into, pack_cpu_kernels, write_check
from poremark.backends.choice import Choice
from poremark.backends.device import choose_device, describe
from poremark.basecalling.engine import Engine, reads_for_trial
from poremark.formats.read_lists import read_listed_signal
from poremark.model.download import locate_model
from poremark.model.model import load_model
from poremark.support.outputs import atomic_folder


def check_backend(
    model_name: str,
    signal: Sequence[Path],
    read_lists: Sequence[Path],
    device: str,
    threads: int,
    output: Path | None = None,
) -> str:
    """The outcome in words. It replaces the one that this machine had kept, and `output` gets it for other machines."""
    device = choose_device(device)
    engine = Engine(load_model(locate_model(model_name)), device, threads)
    reads = reads_for_trial(read_listed_signal(signal, read_lists))
    if not output:
        return "\n".join(_lines(engine.choose(reads, again=True)))
    with atomic_folder(output, "backend", signal) as folder:
        compile_into(folder)
        # A card's kernels reach the folder only by being compiled into it.
        choice = engine.choose(reads, again=device != "cpu")
        text = "\n".join(_lines(choice))
        (folder / "outcome.txt").write_text(f"{text}\n")
        if choice.check:
            write_check(choice.check, folder / choice.file_name)
        pack_cpu_kernels(folder)
    return text


def _lines(choice: Choice) -> Iterator[str]:
    yield f"{choice.setting.model.config.name} on {describe(choice.device)}"
    if not choice.check:
        yield choice.summary
        return
    yield f"Million samples a second, for the model alone{' on one core' if choice.device == 'cpu' else ''}:"
    yield f"  {'plain PyTorch':<16}{choice.check.plain_rate / 1e6:>9.3f}"
    for one in choice.check.parts:
        rate = f"{one.rate / 1e6:.3f}" if one.rate else ""
        yield f"  {'with ' + one.part:<16}{rate:>9}  {'refused, as ' + one.problem if one.problem else 'passed'}"
    yield f"Basecalling will use the {choice.backend} backend."
