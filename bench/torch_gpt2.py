"""Greedy decoding with GPT-2, one token at a time, after a context of 512 tokens.

The context is read eagerly, as transformers does it, and is not timed. It is read in
pieces, so that the peak of memory is that of decoding. The first tokens, for which the
model is compiled, are not timed either. The value is the tokens' logits.

Usage: torch_gpt2.py MODE THREADS TOKENS
"""

import sys
from typing import Any

import torch
import transformers
from span import Span
from torch_modes import Mode

NAME, CONTEXT, PIECE, WARM_UP = "openai-community/gpt2", 512, 128, 4


def main(mode: Mode, count: int) -> None:
    model = transformers.GPT2LMHeadModel.from_pretrained(NAME).to(mode.device)
    cache = (
        transformers.DynamicCache(config=model.config)
        if "growing" in mode.flags
        else transformers.StaticCache(model.config, CONTEXT + WARM_UP + count)
    )

    def best_after(tokens: Any) -> Any:
        logits = model(tokens, cache, logits_to_keep=1).logits
        return logits.max(-1)

    context = (torch.arange(CONTEXT) ** 2 % 5003)[None].to(mode.device)
    for piece in context.split(PIECE, 1):
        _, token = best_after(piece)
    step, logits = mode.compiled(best_after), []

    def decode(count: int) -> None:
        nonlocal token
        for _ in range(count):
            logit, token = step(token)
            logits.append(logit.item())

    decode(WARM_UP)
    with Span() as span:
        decode(count)
    span.report(logits)


if __name__ == "__main__":
    with torch.no_grad():
        main(Mode(*sys.argv[1:3]), int(sys.argv[3]))
