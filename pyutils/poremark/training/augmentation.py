"""Varying each training chunk as reads vary, so that a model trained on few reads does not learn their quirks."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# In units of the normalised signal, whose spread is about 1.
_GAIN, _SHIFT, _NOISE = 0.06, 0.09, 0.08
_PACE, _PACE_SAMPLES = 0.16, 50
_NOISE_STARTS = 1 << 20


class Augmenter:
    """The host draws a few numbers for each chunk, and the work on samples is done wherever `upload` puts them."""

    def __init__(self, samples: int, upload: Callable[[Tensor], Tensor]) -> None:
        self._upload = lambda values: upload(torch.from_numpy(values))
        # Stretches of one long draw are the same on every device, which a device's own generator would not give.
        noise = np.random.default_rng(0).standard_normal(_NOISE_STARTS + samples, np.float32)
        self._noise = self._upload(noise).unfold(0, samples, 1)

    def vary(self, signal: Tensor, random: np.random.Generator) -> Tensor:
        """Random gain, level and noise, and a pace that wanders by dropping and repeating samples. The ends stay put.

        Each chunk gets its own strength, so that the model also sees signal much as it is.
        """
        rows, samples = signal.shape
        strength = random.random((rows, 1))
        pace, gain, shift, noise = (
            self._upload((strength * values).astype(np.float32))
            for values in (
                random.uniform(-_PACE, _PACE, (rows, samples // _PACE_SAMPLES + 1)),
                random.normal(0, _GAIN, (rows, 1)),
                random.normal(0, _SHIFT, (rows, 1)),
                _NOISE,
            )
        )
        clock = (1 + pace).repeat_interleave(_PACE_SAMPLES, 1)[:, :samples].cumsum(1)
        source = ((clock - clock[:, :1]) / (clock[:, -1:] - clock[:, :1]) * (samples - 1)).round().long()
        noise = noise * self._noise[self._upload(random.integers(_NOISE_STARTS, size=rows))]
        return signal.gather(1, source) * (1 + gain) + shift + noise
