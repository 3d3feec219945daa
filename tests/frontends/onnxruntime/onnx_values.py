"""Runs a session on arrays of any of ONNX's types, some of which NumPy itself lacks."""

import ctypes

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# What a session raises. These have no base class of their own.
RUNTIME_ERRORS = tuple(
    member
    for member in vars(onnxruntime.capi.onnxruntime_pybind11_state).values()
    if isinstance(member, type) and issubclass(member, Exception)
)


def _value_of(array):
    tensor = (
        array
        if isinstance(array, TensorProto)
        else numpy_helper.from_array(np.asarray(array))
    )
    # Tensors that the node tests make keep their elements in other fields.
    packed = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
        list(tensor.dims), tensor.data_type
    )
    assert len(packed) == value.tensor_size_in_bytes()
    if packed:
        ctypes.memmove(value.data_ptr(), packed, len(packed))
    return value


def _array_of(value):
    size = value.tensor_size_in_bytes()
    packed = ctypes.string_at(value.data_ptr(), size) if size else b""
    return numpy_helper.to_array(
        helper.make_tensor("", value.element_type(), value.shape(), packed, raw=True)
    )


def run(session, feeds):
    """Gives all the outputs, as arrays. A feed is an array or a TensorProto."""
    values = {name: _value_of(array) for name, array in feeds.items()}
    return [_array_of(value) for value in session.run_with_ort_values(None, values)]
