"""Convolutions of one to three dimensions: plain, grouped and transposed."""

from collections.abc import Sequence

from .._values import Value
from .checks import each_of, require, require_floats
from .formulas import add, run, total
from .layouts import channels_last, contiguous, is_channels_last, laid_out, moved
from .products import matmul
from .rearranging import fold_windows, pad
from .table import aten, lowers

# PyTorch's weights are [out, in, height, width], and Mortise's filters are these axes.
_FILTER = [2, 3, 1, 0]


class _Convolution:
    """The three products of a convolution y = x * w, on images in PyTorch's layout.

    A transposed convolution is the same three, with x and y exchanged.
    """

    def __init__(
        self,
        x: Value,
        weight: Value,
        strides: Sequence[int],
        padding: Sequence[int],
        dilations: Sequence[int],
        groups: int,
    ) -> None:
        require_floats(x, weight)
        require(3 <= x.ndim == weight.ndim <= 5, "one to three spatial dimensions")
        require(all(x.shape[1:]) and weight.numel, "elements to convolve")
        self.rank = x.ndim - 2
        self.strides, self.padding, self.dilations = (
            each_of(given, self.rank) for given in (strides, padding, dilations)
        )
        require(min(*self.strides, *self.dilations, groups) > 0, "steps above 0")
        require(min(self.padding) >= 0, "padding that is not negative")
        self.groups = groups
        self.weight_shape = weight.shape
        self.spans = [
            (size - 1) * gap + 1
            for size, gap in zip(weight.shape[2:], self.dilations, strict=True)
        ]
        self.is_last = self.rank == 2 and any(map(is_channels_last, (x, weight)))
        self.order = channels_last(4) if self.is_last else [0, 1, 2, 3]

    def _run(self, op: str, *inputs: Value, **attributes: object) -> Value:
        """Runs a 2-D op. One dimension has a height of 1; three lose their depth."""
        height, width = [0, *self.padding][-2:]
        if self.groups != 1:
            op, attributes = f"Grouped{op}", {**attributes, "groups": self.groups}
        return run(
            op,
            *inputs,
            **attributes,
            strides=[1, *self.strides][-2:],
            dilations=[1, *self.dilations][-2:],
            padding="EXPLICIT",
            paddings=[height, height, width, width],
            data_format="NHWC" if self.is_last else "NCHW",
        )

    def _flat_shape(self, shape: Sequence[int]) -> list[int]:
        """A weight's shape as that of a 2-D one, with its depth among the inputs."""
        if self.rank == 3:
            return [shape[0], shape[1] * shape[2], *shape[3:]]
        return [*shape[:2], *[1, *shape[2:]][-2:]]

    def _filter(self, weight: Value) -> Value:
        return weight.reshape(self._flat_shape(weight.shape)).permute(_FILTER)

    def _depth(self, x_shape: Sequence[int]) -> int:
        """The depth of y."""
        return (x_shape[2] + 2 * self.padding[0] - self.spans[0]) // self.strides[0] + 1

    def _image_of_x(self, x: Value) -> Value:
        """Each window in depth becomes an image, with its slices among the channels."""
        if self.rank < 3:
            return x.unsqueeze(2) if self.rank == 1 else x.permute(self.order)
        depth, taps = self._depth(x.shape), self.weight_shape[2]
        x = pad(x, [0, 0, 0, 0, self.padding[0], self.padding[0]])
        (batch, channels, _, *plane), (n, c, d, *within) = x.shape, x.strides
        windows = x.as_strided(
            [batch, depth, channels, taps, *plane],
            [n, d * self.strides[0], c, d * self.dilations[0], *within],
        )
        return windows.reshape([batch * depth, channels * taps, *plane])

    def _image_of_y(self, y: Value) -> Value:
        if self.rank < 3:
            return self._image_of_x(y)
        batch, channels, depth, *plane = y.shape
        return y.transpose(1, 2).reshape([batch * depth, channels, *plane])

    def _from_image(self, image: Value) -> Value:
        return image.squeeze(2) if self.rank == 1 else image.unpermute(self.order)

    def _is_pointwise(self) -> bool:
        steps = {*self.spans, *self.strides, self.groups}
        return steps == {1} and not any(self.padding)

    def y(self, x: Value, weight: Value) -> Value:
        for size, padding, span in zip(
            x.shape[2:], self.padding, self.spans, strict=True
        ):
            require(size + 2 * padding >= span, "an input as large as the kernel")
        if (
            self._is_pointwise() and x.numel
        ):  # As a product, the weight is not permuted.
            matrix = weight.reshape(weight.shape[:2])
            if self.is_last:
                rows = moved(x, 1, -1)
                y = matmul(rows.reshape([-1, x.shape[1]]), matrix.transpose(0, 1))
                return moved(y.reshape([*rows.shape[:-1], -1]), -1, 1)
            y = matmul(matrix, x.reshape([*x.shape[:2], -1]))
            return y.reshape([*y.shape[:2], *x.shape[2:]])
        image = self._run("Conv2D", self._image_of_x(x), self._filter(weight))
        if self.rank < 3:
            return self._from_image(image)
        slices = image.reshape([x.shape[0], self._depth(x.shape), *image.shape[1:]])
        return contiguous(slices.transpose(1, 2))

    def dx(self, dy: Value, weight: Value, shape: Sequence[int]) -> Value:
        inputs = self._filter(weight), self._image_of_y(dy)
        if self.rank < 3:
            flat = self._flat_shape(shape)
            in_order = [flat[axis] for axis in self.order]
            image = self._run("Conv2DBackpropInput", *inputs, input_shape=in_order)
            return self._from_image(image)
        (batch, channels, size, *plane), taps = shape, weight.shape[2]
        flat = [batch * dy.shape[2], channels * taps, *plane]
        image = self._run("Conv2DBackpropInput", *inputs, input_shape=flat)
        windows = image.reshape([batch, dy.shape[2], channels, taps, *plane])
        padded = fold_windows(
            windows.permute([0, 2, 1, 4, 5, 3]),
            size + 2 * self.padding[0],
            2,
            self.strides[0],
            self.dilations[0],
        )
        return padded.narrow(2, self.padding[0], size)

    def dweight(self, x: Value, dy: Value) -> Value:
        flat = self._flat_shape(self.weight_shape)
        images = self._image_of_x(x), self._image_of_y(dy)
        shape = [flat[axis] for axis in _FILTER]
        result = self._run("Conv2DBackpropFilter", *images, filter_shape=shape)
        return laid_out(result.unpermute(_FILTER), self.order).reshape(
            self.weight_shape
        )


@lowers(aten.convolution.default)
def _convolution(
    x: Value,
    weight: Value,
    bias: Value | None,
    strides: Sequence[int],
    padding: Sequence[int],
    dilations: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Value:
    conv = _Convolution(x, weight, strides, padding, dilations, groups)
    if transposed:
        shape = [x.shape[0], weight.shape[1] * groups]
        for axis, extra in enumerate(each_of(output_padding, conv.rank)):
            stride, size = conv.strides[axis], x.shape[axis + 2]
            require(0 <= extra < stride, "output padding that is less than the stride")
            shape.append(
                (size - 1) * stride + conv.spans[axis] - 2 * conv.padding[axis] + extra
            )
        require(min(shape[2:]) > 0, "a result with elements")
        y = conv.dx(x, weight, shape)
    else:
        y = conv.y(x, weight)
    if bias:
        require_floats(x, bias)
        require(bias.shape == y.shape[1:2], "a bias for each channel")
        y = add(y, bias.reshape([y.shape[1], *[1] * conv.rank]))
    is_last = conv.rank == 3 and any(map(is_channels_last, (x, weight)))
    return laid_out(y, channels_last(5)) if is_last else y


@lowers(aten.convolution_backward.default)
def _convolution_backward(
    dy: Value,
    x: Value,
    weight: Value,
    bias_shape: Sequence[int] | None,
    strides: Sequence[int],
    padding: Sequence[int],
    dilations: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Value | None, Value | None, Value | None]:
    conv = _Convolution(x, weight, strides, padding, dilations, groups)
    require(dy.ndim == x.ndim, "a gradient of the result's shape")
    dx = dweight = dbias = None
    if wanted[0]:
        dx = conv.y(dy, weight) if transposed else conv.dx(dy, weight, x.shape)
        require(dx.shape == x.shape, "output padding that is less than the stride")
    if wanted[1]:
        dweight = conv.dweight(dy, x) if transposed else conv.dweight(x, dy)
    if wanted[2]:
        dbias = total(dy, [0, *range(2, dy.ndim)], keep=False)
    return dx, dweight, dbias
