"""Trains a small transformer: the forward pass, the backward pass and AdamW.

It is a GPT of 4 layers, 256 wide, with 4 heads and 2,048 words: 4.2 million weights. A
batch is 8 sequences of 128 tokens. The value is each step's loss.

Usage: torch_transformer.py MODE THREADS STEPS
"""

import sys
from typing import Any

import torch
from span import Span
from torch import nn
from torch.nn import functional
from torch_modes import Mode

LAYERS, WIDTH, HEADS, WORDS = 4, 256, 4, 2048
BATCH, LENGTH, WARM_UP = 8, 128, 3


class Block(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.queries_keys_values = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        )
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: Any) -> Any:
        q, k, v = (
            part.unflatten(2, (HEADS, -1)).transpose(1, 2)
            for part in self.queries_keys_values(x).split(WIDTH, 2)
        )
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.projection(y.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Transformer(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layers = nn.Sequential(
            *(Block() for _ in range(LAYERS)),
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, WORDS, bias=False),
        )

    def forward(self, tokens: Any, following: Any) -> Any:
        logits = self.layers(self.words(tokens) + self.positions)
        return functional.cross_entropy(logits.flatten(0, 1), following.flatten())


def main(mode: Mode, count: int) -> None:
    model = Transformer().to(mode.device)
    is_whole = "whole" in mode.flags
    optimizer = torch.optim.AdamW(model.parameters(), fused=not is_whole)
    loss_of = mode.compiled(model)
    update = mode.compiled(optimizer.step) if is_whole else optimizer.step
    starts = torch.randint(WORDS, (WARM_UP + count, BATCH, 1))
    text = (starts + 7 * torch.arange(LENGTH + 1)) % WORDS
    batches = [
        [part.contiguous().to(mode.device) for part in (each[:, :-1], each[:, 1:])]
        for each in text
    ]

    def step(batch: list[Any]) -> float:
        loss = loss_of(*batch)
        loss.backward()
        update()
        optimizer.zero_grad()
        return float(loss.item())

    losses = [step(batch) for batch in batches[:WARM_UP]]
    with Span() as span:
        losses += [step(batch) for batch in batches[WARM_UP:]]
    span.report(losses)


if __name__ == "__main__":
    main(Mode(*sys.argv[1:3]), int(sys.argv[3]))
