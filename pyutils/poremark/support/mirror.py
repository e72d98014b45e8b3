"""A folder that outlives its machine by being copied to an object store."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from poremark.support.outputs import scratch_beside

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_COPIES = 5


@contextmanager
def mirrored_folder(address: str | None, beside: Path) -> Iterator[Path | None]:
    """The folder at a path, or a temporary one in place of an address such as `s3://bucket/checkpoints`.

    The temporary folder starts with the store's files, and the store follows it within seconds. Its files must appear
    whole. A store that cannot be reached costs a warning, never the work. Credentials come from the environment.
    """
    if not address or "://" not in address:
        yield Path(address) if address else None
        return
    with scratch_beside(beside) as folder:
        mirror, finished = _Mirror(address, folder), threading.Event()
        follower = threading.Thread(target=mirror.follow, args=(finished,))
        if mirror.restore():
            follower.start()
        try:
            yield folder
        finally:
            finished.set()
            if follower.is_alive():
                follower.join()


class _Mirror:
    def __init__(self, address: str, folder: Path) -> None:
        self._address, self._folder = address, folder
        self._stored: dict[str, int] = {}

    def restore(self) -> bool:
        from obstore.store import from_url

        with self._warning_on_failure():
            self._store = from_url(self._address, retry_config={"max_retries": 3})
            for entry in self._store.list_with_delimiter()["objects"]:
                name = Path(entry["path"]).name
                content = self._store.get(name).bytes()
                (self._folder / name).write_bytes(content)
            self._stored = self._present()
            return True
        return False

    def follow(self, finished: threading.Event) -> None:
        last_time = False
        while not last_time:
            last_time = finished.wait(_SECONDS_BETWEEN_COPIES)
            with self._warning_on_failure():
                present = self._present()
                for name, _ in present.items() - self._stored.items():
                    self._store.put(name, (self._folder / name).read_bytes())
                for name in self._stored.keys() - present.keys():
                    self._store.delete(name)
                self._stored = present

    def _present(self) -> dict[str, int]:
        return {path.name: path.stat().st_mtime_ns for path in self._folder.iterdir() if path.is_file()}

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            log.warning("Nothing was kept at %s: %s", self._address, str(error).partition("\n")[0])
