"""Going on in smaller pieces when a card's memory runs out."""

import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from numpy.typing import NDArray

from poremark.support.errors import InputError
from poremark.support.parallel import map_threads

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Pieces:
    """Cuts work into pieces of `size` chunks. The size halves, for good, whenever a piece does not fit."""

    def __init__(self, size: int) -> None:
        self.size = size

    def map(self, work: Callable[[NDArray[Any]], Result], chunks: NDArray[Any], threads: int = 1) -> Iterator[Result]:
        """The results for successive pieces, which together are all the chunks, each once."""
        done = 0
        while done < len(chunks):
            pieces = [chunks[start : start + self.size] for start in range(done, len(chunks), self.size)]
            try:
                for result in map(work, pieces) if threads == 1 else map_threads(work, pieces, threads):
                    done += len(pieces[0])
                    yield result
            except RuntimeError as error:
                if not _is_out_of_memory(error):
                    raise
                self._halve(min(self.size, len(chunks) - done))

    def _halve(self, failed: int) -> None:
        if failed == 1:
            raise InputError("the GPU has too little free memory for even one chunk; is another program using it?")
        self.size = failed // 2
        log.info("The GPU ran out of memory; going on with %d chunks at a time.", self.size)


def _is_out_of_memory(error: RuntimeError) -> bool:
    """cuDNN and cuBLAS report their own allocations in their own words."""
    torch = sys.modules.get("torch")
    return torch is not None and (isinstance(error, torch.OutOfMemoryError) or "_ALLOC" in str(error))
