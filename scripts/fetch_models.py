"""Puts the models of `./dev test models` in Hugging Face's cache, as tests are offline.

Any arguments name other models, to be fetched in their place.
"""

import sys

from huggingface_hub import snapshot_download

MODELS = (
    "distilbert/distilgpt2",
    "google/vit-base-patch16-224",
    "microsoft/resnet-50",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
)
# Their repositories also hold the weights in several other formats.
FILES = ["model.safetensors", "*.json", "*.txt"]

if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        snapshot_download(name, allow_patterns=FILES, ignore_patterns=["*/*"])
