"""Adds two tiny tensors from PyTorch, on its own CPU or on a Mortise device.

Usage: torch_add.py cpu|DEVICE COUNT
"""

import sys

import torch
from span import Span


def main(name: str, count: str) -> None:
    device = torch.device("cpu")
    if name != "cpu":
        from mortise.torch import register

        device = register(name, fallback=False)
    x, y = (torch.arange(4.0, device=device) for _ in range(2))
    for _ in range(int(count) // 4):
        result = x + y
    with Span() as span:
        for _ in range(int(count)):
            result = x + y
        values = result.tolist()
    span.report(values)


if __name__ == "__main__":
    main(*sys.argv[1:])
