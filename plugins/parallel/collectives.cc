#include "collectives.h"

#include <algorithm>
#include <bit>

#include "cost.h"

namespace mortise::parallel {
namespace {

// The value on a tensor's first replica, on hardware.
Tensor FirstValue(Runtime& runtime, Tensor tensor) {
  while (true) {
    mortise_place* place = runtime.Describe(tensor.get()).place;
    const size_t count = runtime.Describe(place).component_count;
    if (count == 0) return tensor;
    mortise_tensor* input = tensor.get();
    std::vector<mortise_tensor*> scratch(count);
    Tensors parts(count);
    runtime.Execute(place, *SimpleOp("Unpack"), {&input, 1}, scratch, parts);
    tensor = std::move(parts[0]);
  }
}

// Copies a value from component `from`. A failure is that one's if the value
// cannot be read, as after a late failure, and otherwise the receiver's.
Tensor Carry(Runtime& runtime, mortise_tensor* value, size_t from,
             mortise_place* hardware) {
  try {
    return runtime.Copy(value, hardware);
  } catch (Failure& failure) {
    if (failure.code == MORTISE_CANCELLED) throw;
    const std::atomic<bool> never = false;
    std::vector<char> bytes(ByteSize(runtime.Describe(value).type));
    try {
      runtime.Branch(never).Read(value, bytes.data());
    } catch (const Failure&) {
      failure.component = from;
    }
    throw;
  }
}

// The parts of x, whose replicas must agree in every axis from `first_axis` on.
const Tensors& EvenParts(const Device& device, const Runtime& runtime,
                         mortise_tensor* x, uint32_t first_axis) {
  const Tensors& parts = device.PartsOf(runtime, x);
  const mortise_tensor_type type = runtime.Describe(x).type;
  for (uint32_t axis = first_axis; axis < type.rank; ++axis) {
    if (type.shape[axis] != MORTISE_UNKNOWN_DIMENSION) continue;
    std::string types;
    for (const Tensor& part : parts) {
      if (!types.empty()) types += ", ";
      types += ToString(runtime.Describe(part.get()).type);
    }
    Refuse("the replicas differ in shape, in axis " + std::to_string(axis) +
           "; the parts are " + types);
  }
  return parts;
}

bool IsInteger(mortise_dtype dtype) {
  return dtype.code == MORTISE_DTYPE_INT || dtype.code == MORTISE_DTYPE_UINT;
}

bool IsFloat(mortise_dtype dtype) {
  return dtype.code == MORTISE_DTYPE_FLOAT ||
         dtype.code == MORTISE_DTYPE_BFLOAT;
}

// The dtype in which values are combined, or null for their own. As in the ops
// Sum and Mean, a 16-bit float is rounded only once, and a mean of integers
// cannot overflow.
const char* WiderDType(mortise_dtype dtype, bool mean) {
  if (IsFloat(dtype) && dtype.bits == 16) return "float32";
  return mean && IsInteger(dtype) && dtype.bits < 64 ? "int64" : nullptr;
}

// Combines one value from each component, in a binary tree, and hands the
// result back down it. The order depends on the number of components alone.
class Reduction {
 public:
  Reduction(Device& device, std::string_view reduction,
            const mortise_tensor_type& type)
      : device_(device),
        mean_(reduction == "mean"),
        dtype_(type.dtype),
        wider_(WiderDType(dtype_, mean_)),
        combine_(reduction == "product" ? "Mul"
                 : reduction == "min"   ? "Minimum"
                 : reduction == "max"   ? "Maximum"
                                        : "Add"),
        within_("AllReduce", "reduction",
                reduction == "product" ? "product"
                : reduction == "min"   ? "min"
                : reduction == "max"   ? "max"
                                       : "sum"),
        cost_(CostOf(type)),
        values_(device.size()) {}

  Tensors Run(Runtime& runtime, const Tensors& parts) {
    const bool nests = device_.replica_count() > std::ssize(parts);
    device_.ForEach(runtime, nests || wider_ ? cost_ : 0,
                    [&](Runtime& own, size_t i) { Start(own, parts, i); });
    // The root of the tree joins components 0 and `half`.
    const size_t half = std::bit_ceil(values_.size()) / 2;
    for (size_t step = 1; step < half; step *= 2) Ascend(runtime, step);
    Join(runtime, half);
    for (size_t step = half; step > 0; step /= 2) Descend(runtime, step);
    device_.ForEach(runtime, nests ? cost_ : 0, [&](Runtime& own, size_t i) {
      values_[i] = device_.Put(own, values_[i].get(), i);
    });
    return std::move(values_);
  }

 private:
  mortise_place* HardwareOf(size_t i) const {
    return device_.components()[i].hardware;
  }

  void Start(Runtime& runtime, const Tensors& parts, size_t i) {
    mortise_place* place = device_.components()[i].place;
    Tensor part = wider_
                      ? runtime.Run(place, *SimpleOp("Cast", "dtype", wider_),
                                    parts[i].get())
                      : runtime.Retain(parts[i].get());
    // On hardware, all that the op would do is refuse another dtype.
    values_[i] =
        place == HardwareOf(i) && (IsInteger(dtype_) || IsFloat(dtype_))
            ? std::move(part)
            : FirstValue(runtime, runtime.Run(place, *within_, part.get()));
  }

  Tensor Fetch(Runtime& runtime, size_t from, size_t to) const {
    if (from == to) return runtime.Retain(values_[from].get());
    return Carry(runtime, values_[from].get(), from, HardwareOf(to));
  }

  Tensor Combine(Runtime& runtime, size_t left, size_t right, size_t on) const {
    const Tensor a = Fetch(runtime, left, on);
    const Tensor b = Fetch(runtime, right, on);
    mortise_tensor* const inputs[] = {a.get(), b.get()};
    return runtime.Run(HardwareOf(on), *combine_, inputs);
  }

  void Ascend(Runtime& runtime, size_t step) {
    device_.ForEach(runtime, cost_, [&](Runtime& own, size_t i) {
      if (i % (2 * step) != 0 || i + step >= values_.size()) return;
      values_[i] = Combine(own, i, i + step, i);
      values_[i + step].reset();
    });
  }

  // Two devices of one model compute the same bits. So each works out a large
  // result for itself, and neither waits for the other's.
  void Join(Runtime& runtime, size_t half) {
    const bool both = half > 0 && !device_.IsSmall(cost_) &&
                      AreTwins(runtime, HardwareOf(0), HardwareOf(half));
    Tensor totals[2];
    device_.ForEach(runtime, both ? cost_ : 0, [&](Runtime& own, size_t i) {
      if (i != 0 && !(both && i == half)) return;
      totals[i != 0] = Finish(
          own, half > 0 ? Combine(own, 0, half, i) : std::move(values_[0]));
    });
    values_[half] = std::move(totals[1]);
    values_[0] = std::move(totals[0]);
  }

  static bool AreTwins(const Runtime& runtime, mortise_place* a,
                       mortise_place* b) {
    const auto model = [&](mortise_place* place) {
      const mortise_place_info info = runtime.Describe(place);
      const std::string_view name = View(info.name);
      return std::pair(name.substr(0, name.find(':')), View(info.description));
    };
    return a != b && model(a) == model(b);
  }

  Tensor Finish(Runtime& runtime, Tensor total) const {
    if (mean_) total = Average(runtime, total);
    if (!wider_) return total;
    const std::string dtype = ToString(dtype_);
    return runtime.Run(runtime.Describe(total.get()).place,
                       *SimpleOp("Cast", "dtype", dtype.c_str()), total.get());
  }

  // `total` is float32, float64 or int64.
  Tensor Average(Runtime& runtime, const Tensor& total) const {
    const mortise_tensor_info info = runtime.Describe(total.get());
    const mortise_tensor_type scalar{info.type.dtype, 0, nullptr};
    const int64_t count = device_.replica_count();
    const auto as_double = static_cast<double>(count);
    const auto as_float = static_cast<float>(count);
    const void* bytes = &count;
    if (scalar.dtype.code == MORTISE_DTYPE_FLOAT) {
      bytes = &as_float;
      if (scalar.dtype.bits == 64) bytes = &as_double;
    }
    const Tensor divisor = runtime.Create(info.place, scalar, bytes);
    mortise_tensor* const inputs[] = {total.get(), divisor.get()};
    return runtime.Run(info.place, *SimpleOp("Div"), inputs);
  }

  void Descend(Runtime& runtime, size_t step) {
    const auto receives = [&](size_t i) {
      return i % (2 * step) == step && !values_[i];
    };
    if (!receives(step)) return;
    device_.ForEach(runtime, cost_, [&](Runtime& own, size_t i) {
      if (receives(i)) values_[i] = Fetch(own, i - step, i);
    });
  }

  Device& device_;
  const bool mean_;
  const mortise_dtype dtype_;
  const char* const wider_;
  const SimpleOp combine_;
  const SimpleOp within_;
  const double cost_;
  Tensors values_;  // On each component's hardware, or null.
};

}  // namespace

Tensor DeviceId(Device& device, Runtime& runtime, int64_t first) {
  if (first < 0 || first > INT32_MAX - (device.replica_count() - 1)) {
    Refuse("first is " + std::to_string(first) + ", and must be from 0 to " +
           std::to_string(INT32_MAX - (device.replica_count() - 1)));
  }
  Tensors parts(device.size());
  device.ForEach(runtime, 0, [&](Runtime& own, size_t i) {
    const Component& component = device.components()[i];
    const SimpleOp op("DeviceId", "first", first + component.first_replica);
    parts[i] = own.Run(component.place, *op, Inputs());
  });
  return device.Wrap(runtime, std::move(parts));
}

Tensor AllReduce(Device& device, Runtime& runtime, mortise_tensor* x,
                 std::string_view reduction) {
  const Tensors& parts = EvenParts(device, runtime, x, 0);
  Reduction work(device, reduction, runtime.Describe(x).type);
  return device.Wrap(runtime, work.Run(runtime, parts));
}

Tensor Broadcast(Device& device, Runtime& runtime, mortise_tensor* x,
                 int64_t root) {
  const Tensors& parts = EvenParts(device, runtime, x, 0);
  if (root < 0 || root >= device.replica_count()) {
    Refuse("root is " + std::to_string(root) + ", and must be from 0 to " +
           std::to_string(device.replica_count() - 1));
  }
  size_t owner = device.size() - 1;
  while (device.components()[owner].first_replica > root) --owner;
  const Component& source = device.components()[owner];
  const SimpleOp within("Broadcast", "root", root - source.first_replica);
  const Tensor value = Blaming(owner, [&] {
    return FirstValue(runtime,
                      runtime.Run(source.place, *within, parts[owner].get()));
  });
  Tensors copies(device.size());
  device.ForEach(
      runtime, CostOf(runtime.Describe(x).type), [&](Runtime& own, size_t i) {
        const Tensor copy =
            Carry(own, value.get(), owner, device.components()[i].hardware);
        copies[i] = device.Put(own, copy.get(), i);
      });
  return device.Wrap(runtime, std::move(copies));
}

// It joins the rows in the host's memory, through which copies go anyway. So it
// asks no kernel of the components.
Tensor AllGather(Device& device, Runtime& runtime, mortise_tensor* x) {
  const Tensors& parts = EvenParts(device, runtime, x, 1);
  mortise_tensor_type type = runtime.Describe(x).type;
  if (type.rank == 0) Refuse("x must not be a scalar");
  const bool nests = device.replica_count() > std::ssize(parts);
  Tensors values(device.size());
  device.ForEach(
      runtime, nests ? CostOf(type) : 0, [&](Runtime& own, size_t i) {
        values[i] =
            FirstValue(own, own.Run(device.components()[i].place,
                                    *SimpleOp("AllGather"), parts[i].get()));
      });

  std::vector<int64_t> shape(type.shape, type.shape + type.rank);
  shape[0] = 0;
  type.shape = shape.data();
  std::vector<uint64_t> offsets;
  for (const Tensor& value : values) {
    offsets.push_back(ByteSize(type));
    const int64_t rows = runtime.Describe(value.get()).type.shape[0];
    if (__builtin_add_overflow(shape[0], rows, shape.data())) {
      Refuse("the number of rows overflows");
    }
  }
  const std::unique_ptr<char[]> joined(new char[ByteSize(type)]);
  device.ForEach(runtime, CostOf(type), [&](Runtime& own, size_t i) {
    own.Read(values[i].get(), joined.get() + offsets[i]);
  });
  device.ForEach(runtime, CostOf(type), [&](Runtime& own, size_t i) {
    const Tensor value =
        own.Create(device.components()[i].hardware, type, joined.get());
    values[i] = device.Put(own, value.get(), i);
  });
  return device.Wrap(runtime, std::move(values));
}

}  // namespace mortise::parallel
