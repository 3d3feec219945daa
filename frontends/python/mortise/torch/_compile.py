"""The backend of `torch.compile(f, backend="mortise")`.

AOTAutograd traces the forward and the backward pass into graphs of ATen ops, which write
to nothing but their inputs, at their end. A Graph runs each on the device:

    _compile_nodes        what can be known of a graph before it is called
    _compile_graph        a call, as a series of stages, of which most graphs have one
    _compile_stage        a stage, which keeps a function for each signature
    _compile_function     tracing and calling one such function of the host's
    _compile_interpreter  the lowerings of a stage's nodes, on a trace or on the device
    _compile_inputs       how tensors reach the device, and _compile_outputs leave it
    _compile_weights      which inputs are constants
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import default_partition
from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from .._tensors import Device
from ._compile_graph import Graph
from ._compile_nodes import Nodes, devices_of
from ._device import place_of
from ._lowerings import DECOMPOSED, GRAPH_DECOMPOSED
from ._values import Place

_CPU_ATTENTION_BACKWARD = (
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default
)


def _named_place(device: object) -> Place:
    if isinstance(device, torch.device):
        return place_of(device)
    if not isinstance(device, str | Device):
        raise TypeError(
            f"the option device names a Mortise device, and is not {device!r}"
        )
    return Place.named(device) if isinstance(device, str) else Place.of(device)


def _place_for(module: GraphModule, asked: Place | None) -> Place:
    """The device that the graph's tensors are on, or else the one asked for."""
    places = {place_of(each) for each in devices_of(module) if each.type != "cpu"}
    places |= {asked} if asked else set()
    if len(places) > 1:
        names = " and ".join(sorted(place.device.name for place in places))
        raise ValueError(
            f"a compiled graph runs on one device, but its tensors and the option "
            f"device name {names}"
        )
    return places.pop() if places else Place.named("cpu:0")


class _Compiler:
    """Compiles the graphs that AOTAutograd makes of one function."""

    def __init__(self, place: Place | None, fallback: bool) -> None:
        self._place, self._fallback = place, fallback
        self._result_count: int | None = None

    def partition(self, joint: GraphModule, *inputs: Any, **options: Any) -> Any:
        """Splits the joint graph, and notes where the saved tensors will begin."""
        self._result_count = options["num_fwd_outputs"]
        for node in joint.graph.nodes:
            if node.target is _CPU_ATTENTION_BACKWARD:
                # Attention's gradient needs neither of the forward op's outputs.
                node.update_arg(4, None)
                node.update_arg(5, None)
        joint.graph.eliminate_dead_code()
        return default_partition(joint, *inputs, **options)

    def forward(self, module: GraphModule, _: Sequence[Any]) -> Graph:
        self._place = _place_for(module, self._place)
        nodes = Nodes(module, self._result_count)
        context, weights = TracingContext.try_get(), []
        if self._result_count is None and context and context.fw_metadata:
            # For inference: the parameters and buffers.
            weights = context.fw_metadata.static_input_indices
        return Graph(nodes, self._place, self._fallback, weights=weights)

    def backward(self, module: GraphModule, _: Sequence[Any]) -> Graph:
        nodes, place = Nodes(module, None), _place_for(module, self._place)
        return Graph(nodes, place, self._fallback, cuts=nodes.cuts_that_free_memory())


def _backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,  # It only labels the region in PyTorch's own traces.
) -> Callable[..., Any]:
    if mode is not None:
        raise ValueError(f"the backend mortise has no modes, such as {mode!r}")
    settings = dict(options or {})
    device, fallback = settings.pop("device", None), settings.pop("fallback", True)
    if settings:
        raise ValueError(
            f"the backend mortise has the options device and fallback, "
            f"and not {', '.join(map(str, settings))}"
        )
    if not isinstance(fallback, bool):
        raise TypeError(f"the option fallback is True or False, and not {fallback!r}")
    compiler = _Compiler(None if device is None else _named_place(device), fallback)
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compiler.forward,
        bw_compiler=compiler.backward,
        partition_fn=compiler.partition,
        decompositions=DECOMPOSED | GRAPH_DECOMPOSED,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return compiled


register_backend(_backend, name="mortise")
