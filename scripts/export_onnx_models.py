"""Fills a folder with the models of `./dev test onnx` and `./dev bench models`.

usage: export_onnx_models.py FOLDER [NAME...]

A file that is there already is kept. PyTorch has two exporters, which spell a model
differently, so each makes some of the pretrained models and all of the small ones.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel

SMALL = {"num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32}

# For each input or output, the names of its axes whose sizes vary.
Axes = dict[str, dict[int, str]]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(*inputs)[0]


class WithCache(torch.nn.Module):  # type: ignore[misc]
    """A decoder whose cache goes in and comes out as a key and a value for each layer."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        logits = self.model(
            tokens, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(x for at in cache.layers for x in (at.keys, at.values))


def export(
    model: Any,
    examples: list[Any],
    inputs: Axes,
    outputs: Axes,
    path: Path,
    dynamo: bool,
) -> None:
    varying: dict[str, Any] = {"dynamic_axes": inputs | outputs}
    if dynamo:
        axes = [dict.fromkeys(at, torch.export.Dim.DYNAMIC) for at in inputs.values()]
        varying = {"dynamic_shapes": (tuple(axes),), "verbose": False}
    torch.onnx.export(
        model.eval(),
        tuple(examples),
        str(path),
        input_names=list(inputs),
        output_names=list(outputs),
        opset_version=18,
        dynamo=dynamo,
        **varying,
    )


def export_classifier(model: Any, side: int, path: Path, dynamo: bool) -> None:
    batch = {0: "batch"}
    images = [torch.rand(2, 3, side, side)]
    axes = {"pixel_values": batch}, {"logits": batch}
    export(FirstOutput(model), images, *axes, path, dynamo)


def export_encoder(model: Any, path: Path, dynamo: bool) -> None:
    tokens = {0: "batch", 1: "tokens"}
    examples = [torch.randint(50, (2, 7)), torch.ones(2, 7, dtype=torch.int64)]
    examples[1][0, -1] = 0  # A mask that hides nothing would be left out.
    inputs = {"input_ids": tokens, "attention_mask": tokens}
    export(FirstOutput(model), examples, inputs, {"hidden": tokens}, path, dynamo)


def export_decoder(model: Any, path: Path, dynamo: bool) -> None:
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    parts = [
        f"{layer}.{part}"
        for layer in range(config.num_hidden_layers)
        for part in ("key", "value")
    ]
    tokens = {0: "batch", 1: "tokens"}
    inputs = {"input_ids": tokens, "attention_mask": {0: "batch", 1: "all"}}
    inputs |= {"position_ids": tokens}
    inputs |= {f"past.{part}": {0: "batch", 2: "past"} for part in parts}
    outputs = {"logits": tokens}
    outputs |= {f"present.{part}": {0: "batch", 2: "all"} for part in parts}
    examples = [
        torch.randint(50, (2, 3)),
        torch.ones(2, 8, dtype=torch.int64),
        torch.arange(5, 8).repeat(2, 1),
        *(torch.rand(2, heads, 5, width) for _ in parts),
    ]
    examples[1][0, 0] = 0
    export(WithCache(model), examples, inputs, outputs, path, dynamo)


def fetch_minilm(name: str, path: Path) -> None:
    path.symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def convert_to_float16(source: Path, path: Path) -> None:
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def quantise_weights(source: Path, path: Path) -> None:
    """To four bits, in MatMulNBits nodes."""
    quantiser = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, is_symmetric=False
    )
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


def quantise_classifier(source: Path, path: Path) -> None:
    """To eight bits, in pairs of QuantizeLinear and DequantizeLinear."""
    images = numpy.random.default_rng(0).standard_normal((1, 3, 224, 224), "float32")
    feeds = iter([{"pixel_values": images}])

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(feeds, None)

    quantization.quantize_static(source, path, Calibration(), per_channel=True)


def export_pretrained(name: str, dynamo: bool, path: Path) -> None:
    if "gpt2" in name:
        decoder = transformers.AutoModelForCausalLM.from_pretrained(name)
        export_decoder(decoder, path, dynamo)
    else:
        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        export_classifier(model, 224, path, dynamo)


def export_small(kind: str, dynamo: bool, path: Path) -> None:
    """With random weights."""
    torch.manual_seed(0)
    sizes = SMALL | {"intermediate_size": 64, "initializer_range": 0.2}
    if kind == "bert":
        config = transformers.BertConfig(vocab_size=50, **sizes)
        export_encoder(transformers.BertModel(config), path, dynamo)
    elif kind == "llama":
        config = transformers.LlamaConfig(vocab_size=50, num_key_value_heads=2, **sizes)
        export_decoder(transformers.LlamaForCausalLM(config), path, dynamo)
    else:
        config = transformers.MobileNetV2Config(depth_multiplier=0.25)
        config.initializer_range = 0.3
        model = transformers.MobileNetV2ForImageClassification(config)
        export_classifier(model, 64, path, dynamo)


def makers(folder: Path) -> Iterator[tuple[str, Callable[[Path], None]]]:
    yield "minilm", partial(fetch_minilm, "model")
    yield "minilm-int8", partial(fetch_minilm, "model_quantized")
    yield "resnet-50", partial(export_pretrained, "microsoft/resnet-50", False)
    yield "vit", partial(export_pretrained, "google/vit-base-patch16-224", True)
    yield "gpt2", partial(export_pretrained, "openai-community/gpt2", True)
    yield "minilm-fp16", partial(convert_to_float16, folder / "minilm.onnx")
    yield "minilm-q4", partial(quantise_weights, folder / "minilm.onnx")
    yield "resnet-50-qdq", partial(quantise_classifier, folder / "resnet-50.onnx")
    for kind in ("bert", "llama", "mobilenet"):
        yield f"small-{kind}-script", partial(export_small, kind, False)
        yield f"small-{kind}-dynamo", partial(export_small, kind, True)


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in makers(folder):
        if (names and name not in names) or (folder / f"{name}.onnx").exists():
            continue
        print(f"making {name}.onnx", file=sys.stderr)
        # An export that is interrupted must not pass for a whole one next time.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            make(Path(scratch, f"{name}.onnx"))
            for file in sorted(Path(scratch).iterdir(), reverse=True):
                shutil.move(file, folder / file.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
