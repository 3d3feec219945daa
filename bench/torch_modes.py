"""The ways in which torch_gpt2.py and torch_transformer.py run their models.

A mode is `eager`, `inductor` or `mortise`, and then any of these after a `+`:

    on-device   the tensors are on Mortise's cpu:0, and not on PyTorch's CPU
    growing     GPT-2 has transformers' default cache, and not a StaticCache
    whole       the optimiser's step is compiled too
    OPTION      one of Inductor's is switched on, such as freezing or cpp_wrapper
"""

from collections.abc import Callable
from typing import Any

import torch

_OURS = {"on-device", "growing", "whole"}


class Mode:
    def __init__(self, text: str, threads: str) -> None:
        self.backend, *self.flags = text.split("+")
        self.device = torch.device("cpu")
        torch.set_num_threads(int(threads))
        torch.manual_seed(0)
        if self.backend == "mortise":
            import mortise.torch

            # Like PyTorch's here, the device has a thread for each core.
            if "on-device" in self.flags:
                self.device = mortise.torch.register("cpu:0")

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self.backend == "eager":
            return function
        options = {flag: True for flag in self.flags if flag not in _OURS}
        if self.backend == "mortise":
            options["fallback"] = False
        result: Callable[..., Any] = torch.compile(
            function, backend=self.backend, options=options
        )
        return result
