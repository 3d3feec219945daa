"""Compares a device with PyTorch's CPU on the samples of PyTorch's own OpInfo."""

import collections
import contextlib
import dataclasses
import functools
import warnings

import torch
from functorch.compile import aot_function
from mortise.torch import _compile, _lowerings
from mortise.torch._values import DTYPES, Place
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._pytree import tree_leaves, tree_map_only

OPINFOS = {
    op.name + (f".{op.variant_test_name}" if op.variant_test_name else ""): op
    for op in op_db
    # A device has no sparse tensors.
    if op.supported_dtypes("cpu") & DTYPES.keys() and "sparse" not in op.name
}
TOLERANCES = {  # Relative and absolute, as torch.testing.assert_close has them.
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}
# The error that an op with sums may have, as a share of its result's largest element.
SUMMED = {
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 2e-5,
    torch.float64: 1e-12,
}


@dataclasses.dataclass
class Tally:
    compared: collections.Counter = dataclasses.field(
        default_factory=collections.Counter
    )
    left_to_torch: int = 0
    untraceable: int = 0
    served: set = dataclasses.field(default_factory=set, repr=False)
    # For each dtype, the largest error as a share of the result's largest element.
    largest: dict = dataclasses.field(default_factory=dict)


def tensors_of(nest):
    return [x for x in tree_leaves(nest) if isinstance(x, torch.Tensor)]


def copied(x, device):
    """A copy with the same strides and offset, over a copy of the whole storage."""
    x = x.detach()
    if x.layout != torch.strided or x.is_conj() or x.is_neg():
        return x.to(device, copy=True)
    whole = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    return whole.to(device, copy=True).as_strided(
        x.shape, x.stride(), x.storage_offset()
    )


def permuted(x):
    """The same values, with the axes in memory reversed, or else channels last."""
    if x.layout != torch.strided or x.dim() < 2:
        return x
    if x.dim() == 4:
        return x.contiguous(memory_format=torch.channels_last)
    axes = list(range(x.dim()))[::-1]
    return x.permute(axes).contiguous().permute(axes)


def arguments_on(device, sample, name, change=lambda x: x):
    def move(x):
        stays = name == "tensor_split" and x is not sample.input  # PyTorch demands it.
        return change(copied(x, "cpu" if stays else device))

    args, kwargs = tree_map_only(
        torch.Tensor, move, ([sample.input, *sample.args], dict(sample.kwargs))
    )
    if "device" in kwargs or name in FACTORIES:
        kwargs["device"] = device
    if hasattr(kwargs.get("options"), "acc_policy") and args[0].itemsize == 2:
        # Left to itself, linear_cross_entropy sums in 16 bits on all but the CPU.
        choice = {"acc_policy": "accurate", "acc_dtype": torch.float32}
        kwargs["options"] = dataclasses.replace(kwargs["options"], **choice)
    return args, kwargs


FACTORIES = {name for name, op in OPINFOS.items() if op.is_factory_function}
# PyTorch makes this of several ops on a device, and of one on its CPU. For permuted
# operands that broadcast, the results lie in memory in different orders.
OTHER_LAYOUT = {"ldexp"}
# Its samples have scores in the hundreds, of which one 16-bit rounding moves a softmax
# by a tenth. The CPU adds a bias before it rounds a product, and we after. So the
# result may be as far off as rounding its inputs would take it.
ILL_CONDITIONED = {"nn.functional.multi_head_attention_forward"}
# For NaN and for floats beyond the integers, what these give depends on the processor.
TO_INTEGERS = {"byte", "char", "short", "int", "long"}


def is_unset(name):
    """Whether PyTorch leaves the elements of the op's result unspecified."""
    return "empty" in name or name.startswith("resize")


def order_of(x):
    """The axes from innermost to outermost in memory, and whether each is expanded."""
    if not torch.is_tensor(x) or not x.numel():
        return []
    axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    return [(axis, not x.stride(axis)) for axis in sorted(axes, key=x.stride)]


def overlaps_itself(x):
    """Whether two axes have one stride, so that neither is inside the other."""
    strides = [x.stride(axis) for axis, is_expanded in order_of(x) if not is_expanded]
    return len(set(strides)) < len(strides)


class Judge:
    """Judges one OpInfo. `failures` has a line for each wrong result."""

    def __init__(self, name, device, tally):
        self.name, self.op, self.device, self.tally = name, OPINFOS[name], device, tally
        self.place = Place.of("cpu:0")
        self.is_element_wise = isinstance(self.op, UnaryUfuncInfo | BinaryUfuncInfo)
        self.failures = []

    def samples(self, dtype, requires_grad=False):
        """OpInfo's own methods inspect the stack for each sample, which is slow."""
        torch.default_generator.manual_seed(17)
        return self.op.sample_inputs_func(self.op, "cpu", dtype, requires_grad)

    def run(self, function, device, sample, change=lambda x: x):
        args, kwargs = arguments_on(device, sample, self.name, change)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return tree_leaves(function(*args, **kwargs))

    def compare(self, kind, function, sample, ours=None):
        """Gives whether the device ran the sample, with nothing left to PyTorch."""
        try:
            wanted = self.run(function, "cpu", sample)
        except Exception:  # noqa: BLE001
            return False  # This variant of the sample is none that PyTorch takes.
        inputs = sample.input, sample.args
        if any(x.layout != torch.strided for x in tensors_of((inputs, wanted))):
            return False  # A device has no sparse tensors.
        left, served = self.place.in_torch.total(), self.place.on_device.copy()
        try:
            got = self.run(ours or function, "cpu" if ours else self.device, sample)
        except Untraceable:
            self.tally.untraceable += 1
            return False
        except Exception as error:  # noqa: BLE001
            self.fail(kind, sample, f"raised {error!r:.300}")
            return True
        if self.place.in_torch.total() != left:
            self.tally.left_to_torch += 1
            return False
        is_random = any(map(draws, self.place.on_device - served))

        @functools.cache
        def exact(nudge):
            """In float64. A nudge moves each 16-bit input by about one rounding."""
            noise = torch.Generator().manual_seed(nudge)

            def widen(x):
                if x.dtype not in (torch.float16, torch.bfloat16) or not nudge:
                    return x.double() if x.is_floating_point() else x
                shares = torch.rand(x.shape, generator=noise).double() - 0.5
                return x.double() * (1 + shares * torch.finfo(x.dtype).eps)

            with contextlib.suppress(Exception):
                return self.run(function, "cpu", sample, widen)
            return wanted

        has_layout = not (
            "gradient" in kind
            or (kind != "value" and self.name in OTHER_LAYOUT)
            or any(map(overlaps_itself, tensors_of(inputs)))
        )
        self.tally.compared[kind] += 1
        self.tally.served.add(self.name)
        if len(got) != len(wanted):
            self.fail(kind, sample, f"gave {len(got)} results, not {len(wanted)}")
        for at, (a, b) in enumerate(zip(got, wanted, strict=False)):
            problem = self.difference(
                kind, a, b, lambda nudge, at=at: exact(nudge)[at], is_random
            )
            if not problem and has_layout and order_of(a) != order_of(b):
                problem = f"has the strides {a.stride()}, not {b.stride()}"
            if problem:
                self.fail(kind, sample, f"result {at} {problem}")
        return True

    def difference(self, kind, got, wanted, exact, is_random):
        if not isinstance(wanted, torch.Tensor) or not isinstance(got, torch.Tensor):
            same = type(got) is type(wanted) and repr(got) == repr(wanted)
            return None if same else f"is {got!r:.80}, not {wanted!r:.80}"
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            return f"is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        got, wanted = got.detach().cpu(), wanted.detach()
        if got.is_complex():
            got, wanted = (torch.view_as_real(x.resolve_conj()) for x in (got, wanted))
        if is_random or is_unset(self.name) or torch.equal(got, wanted):
            return None
        if got.dtype not in TOLERANCES:
            return f"is {got.flatten()[:9]}, not {wanted.flatten()[:9]}"
        return self.float_difference(kind, got, wanted, exact)

    def float_difference(self, kind, got, wanted, exact):
        """The CPU rounds too, so a result may be near to float64's instead."""
        dtype, (rtol, atol) = got.dtype, TOLERANCES[got.dtype]
        got, wanted = got.double(), wanted.double()
        right = torch.isclose(got, wanted, rtol, atol, equal_nan=True)
        error = (got - wanted).abs().nan_to_num(0, 0, 0)
        size = wanted.abs().nan_to_num(0, 0, 0).max()
        if not right.all():
            truth = exact(0).detach().double()
            right |= torch.isclose(
                got, truth.to(dtype).double(), rtol, atol, equal_nan=True
            )
            error = error.minimum((got - truth).abs().nan_to_num(0, 0, 0))
            if "gradient" in kind or not self.is_element_wise:
                # In a sum, a small element has the error of the large ones.
                others = [wanted]
                if self.name in ILL_CONDITIONED:
                    others += [exact(nudge).detach().double() for nudge in (1, 2, 3)]
                theirs = (torch.stack(others) - truth).abs().nan_to_num(0, 0, 0).max()
                right |= (got - truth).abs() <= 4 * theirs + SUMMED[dtype] * size
        if not right.all():
            return f"has {got[~right][:4].tolist()} for {wanted[~right][:4].tolist()}"
        share = float(error.max() / size.clamp(min=1)), self.name
        self.tally.largest[dtype] = max(self.tally.largest.get(dtype, share), share)
        return None

    def fail(self, kind, sample, problem):
        self.failures.append(f"{kind}: {problem}; for {sample.summary():.500}")

    # THE FORMS OF AN OP

    def functional(self, *args, **kwargs):
        result = self.op(*args, **kwargs)
        if self.name in ("topk", "sort", "argsort") and not kwargs.get("stable"):
            return picked(self.name, result, *args, **kwargs)
        return result

    def in_place(self, x, *args, **kwargs):
        self.op.inplace_variant(x, *args, **kwargs)
        return x

    def with_out(self, *args, **kwargs):
        result = self.op(*args, **kwargs)
        out = tree_map_only(
            torch.Tensor, lambda x: permuted(torch.zeros_like(x)), result
        )
        self.op(*args, **kwargs, out=out if torch.is_tensor(out) else tuple(out))
        if self.name in ("tril", "triu", "nn.functional.avg_pool3d") and out.is_cpu:
            return out.copy_(result)  # The CPU misplaces these in a permuted `out`.
        return out[0] if self.name in ("topk", "sort") else out

    def gradients(self, sample, function):
        """A function that gives the gradients of a fixed weighting of the results."""
        needs = [
            x.requires_grad
            for x in tensors_of((sample.input, sample.args, sample.kwargs))
        ]

        def differentiate(*args, **kwargs):
            inputs = tensors_of((args, kwargs))
            inputs = [
                x.requires_grad_() for x, n in zip(inputs, needs, strict=True) if n
            ]
            results = sample.output_process_fn_grad(function(*args, **kwargs))
            results = [y for y in tensors_of(results) if y.requires_grad]
            weights = [
                (torch.arange(y.numel()) % 7 / 4 - 0.625).view(y.shape).to(y)
                for y in results
            ]
            found = torch.autograd.grad(results, inputs, weights, allow_unused=True)
            return [
                torch.zeros_like(x) if dx is None else dx
                for x, dx in zip(inputs, found, strict=True)
            ]

        return differentiate

    def compiled(self, *args, **kwargs):
        """The op through torch.compile's backend, but without Dynamo, which is slow."""

        def function(*tensors):
            each = iter(tensors)
            given = tree_map_only(torch.Tensor, lambda _: next(each), (args, kwargs))
            return self.functional(*given[0], **given[1])

        compiler, traced = _compile._Compiler(None, fallback=True), []

        def forward(*graph):
            traced.append(True)
            return compiler.forward(*graph)

        decompositions = _lowerings.DECOMPOSED | _lowerings.GRAPH_DECOMPOSED
        steps = forward, compiler.backward, compiler.partition, decompositions
        try:
            return aot_function(function, *steps)(*tensors_of((args, kwargs)))
        except Exception as error:
            if traced:
                raise
            raise Untraceable from error

    # THE RUNS. `pick` chooses among the samples.

    def judge_values(self, dtype, pick):
        served = 0
        for count, sample in enumerate(pick(self.samples(dtype))):
            if count == 12 and not served:
                return  # The op is none of ours.
            if not self.compare("value", self.functional, sample):
                continue
            served += 1
            if "as_strided" not in self.name:  # Those samples rest on their layout.
                self.compare("with gaps", self.functional, sample.noncontiguous())
                reordered = sample.transform(
                    lambda x: permuted(x) if torch.is_tensor(x) else x
                )
                self.compare("permuted", self.functional, reordered)
            if self.op.inplace_variant and not sample.broadcasts_input:
                self.compare("in place", self.in_place, sample)
            if self.op.supports_out:
                self.compare("out", self.with_out, sample)

    def judge_extremes(self, dtype, pick):
        """Infinities, NaN and large values, which OpInfo has for element-wise ops."""
        if self.is_element_wise and self.name in self.tally.served:
            make = self.op.reference_inputs_func or self.op.sample_inputs_func
            samples = make(self.op, "cpu", dtype, False)
            small = (
                each for each in samples if torch.as_tensor(each.input).numel() < 10_000
            )
            for sample in pick(small):
                if (
                    self.name in TO_INTEGERS
                    and not (sample.input.double().abs() < 2.0**31).all()
                ):
                    continue
                self.compare("extreme", self.functional, sample)

    def judge_gradients(self, dtype, pick):
        if self.op.supports_autograd and dtype in self.op.supported_backward_dtypes(
            "cpu"
        ):
            served = 0
            for count, sample in enumerate(
                pick(self.samples(dtype, requires_grad=True))
            ):
                if count == 12 and not served:
                    return
                if self.name in ("topk", "sort", "msort") and has_ties(sample.input):
                    continue  # Which of the equal values gets which gradient is open.
                function = self.gradients(sample, self.functional)
                served += self.compare("gradient", function, sample)

    def judge_errors(self, pick):
        """What the CPU refuses, the device refuses with the same kind of error."""
        make = self.op.error_inputs_func
        for case in pick(make(self.op, "cpu") if make else ()):
            errors = []
            for device in ("cpu", self.device):
                try:
                    self.run(self.op, device, case.sample_input)
                    errors.append(None)
                except Exception as error:  # noqa: BLE001
                    errors.append(error)
            if errors[0] is not None:
                self.tally.compared["error"] += 1
                # PyTorch itself makes narrow_copy of narrow, which has other errors.
                kind = Exception if self.name == "narrow_copy" else type(errors[0])
                if not isinstance(errors[1], kind):
                    problem = f"gave {errors[1]!r:.200}, not {errors[0]!r:.200}"
                    self.fail("error", case.sample_input, problem)

    def judge_compiled(self, dtype, pick):
        has_gradient = self.op.supports_autograd and dtype.is_floating_point
        for sample in pick(self.samples(dtype, requires_grad=has_gradient)):
            served = self.compare("compiled", self.functional, sample, self.compiled)
            if served and has_gradient:
                theirs, ours = (
                    self.gradients(sample, f) for f in (self.functional, self.compiled)
                )
                self.compare("compiled gradient", theirs, sample, ours)

    def dtypes(self):
        return [dtype for dtype in DTYPES if dtype in self.op.supported_dtypes("cpu")]


class Untraceable(Exception):
    """PyTorch cannot trace the op, as where a shape depends on the data."""


@functools.cache
def draws(name):
    """Whether an op, as the counts name it, draws random numbers."""
    packet = getattr(torch.ops.aten, name.removeprefix("aten::"), None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    is_seeded = any(torch.Tag.nondeterministic_seeded in op.tags for op in overloads)
    return is_seeded and "attention" not in name


def has_ties(x):
    return x.unique().numel() < x.numel()


def picked(name, result, x, *args, **kwargs):
    """Equal values may come in any order, so an index is judged by what it picks."""
    args = args[1:] if name == "topk" else args
    dim = args[0] if args else kwargs.get("dim", -1)
    indices = result if name == "argsort" else result[1]
    values = [
        x.detach().gather(dim, indices),
        *([] if name == "argsort" else result[:1]),
    ]
    is_sorted = args[2] if len(args) > 2 else kwargs.get("sorted", True)
    return values if is_sorted else [each.sort(dim)[0] for each in values]
