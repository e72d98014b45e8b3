import random
import subprocess
import sys

from poremark.support.disk_store import DiskStore


def test_behaves_as_a_sorted_dict():
    rng, store, expected = random.Random(0), DiskStore(), {}
    for value in range(5000):
        key = "".join(rng.choices("01é𝄞\uffffaA.e", k=rng.randrange(4)))
        assert store.add(key, value) == expected.get(key)
        expected.setdefault(key, value)
        if rng.random() < 0.1:
            store.replace(key, -value)
            expected[key] = -value
    assert list(store.items()) == sorted(expected.items()) and len(store) == len(expected)
    assert "absent" not in store and store.get("absent") is None


def test_memory_stays_flat():
    def peak_megabytes(reads):
        code = (
            "from poremark.support.disk_store import DiskStore\n"
            f"store = DiskStore((str(number), bytes(500)) for number in range({reads}))\n"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return int(subprocess.check_output([sys.executable, "-c", code])) / 1000

    assert peak_megabytes(400_000) < peak_megabytes(40_000) + 5
