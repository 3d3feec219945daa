#include "ops/inference.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"

namespace mortise {
namespace {

std::string Listed(const std::vector<TensorType>& types) {
  constexpr size_t kMost = 8;
  std::string text;
  for (size_t i = 0; i < std::min(types.size(), kMost); ++i) {
    if (i > 0) text += i + 1 == types.size() ? " and " : ", ";
    text += ToString(types[i]);
  }
  return types.size() > kMost ? Cat(text, " and more") : text;
}

}  // namespace

void Inference::Refuse(std::string_view cause) {
  throw Refusal{Error(MORTISE_INVALID_ARGUMENT, cause)};
}

void Inference::Insert(Attribute attribute) {
  auto position = signature_.op.attributes.begin();
  for (const AttributeDefinition& each : definition_.attributes) {
    if (each.standard.name == attribute.name) break;
    ++position;
  }
  signature_.op.attributes.insert(position, std::move(attribute));
}

DType Inference::T(std::initializer_list<size_t> inputs) const {
  const DType first = dtype(*inputs.begin());
  for (const size_t input : inputs) {
    Require(dtype(input) == first, "the inputs differ in dtype");
  }
  const std::vector<DType>& allowed = definition_.dtypes;
  if (std::count(allowed.begin(), allowed.end(), first) == 0) {
    Refuse(Cat("the dtype must be one of ",
               absl::StrJoin(allowed, ", ", [](std::string* out, DType each) {
                 out->append(ToString(each));
               })));
  }
  return first;
}

DType Inference::DTypeAttribute() {
  const std::string& name = Get<std::string>("dtype");
  return *std::find_if(AllDTypes().begin(), AllDTypes().end(),
                       [&](DType each) { return ToString(each) == name; });
}

Shape Inference::ShapeAttribute(std::string_view name) {
  const Integers& dimensions = Get<Integers>(name);
  for (const int64_t dimension : dimensions) {
    Require(dimension >= 0, name, " has a negative dimension");
  }
  return {dimensions.begin(), dimensions.end()};
}

void Inference::RequireRank(size_t input, int64_t wanted) const {
  Require(rank(input) == wanted, "input ", input, " must have rank ", wanted);
}

void Inference::RequireIndices(size_t input) const {
  Require(dtype(input) == kInt32 || dtype(input) == kInt64, "input ", input,
          " must be int32 or int64");
}

void Inference::RequireBroadcast(size_t input, const Shape& whole) const {
  const Shape& own = shape(input);
  Require(own.size() <= whole.size() &&
              std::equal(own.rbegin(), own.rend(), whole.rbegin(),
                         [](int64_t size, int64_t wanted) {
                           return size == 1 || size == wanted ||
                                  std::min(size, wanted) == kUnknown;
                         }),
          "input ", input, " cannot be broadcast to [",
          absl::StrJoin(whole, ","), "]");
}

int64_t Inference::Axis(int64_t& axis, int64_t rank) const {
  Require(axis >= -rank && axis < rank, "there is no axis ", axis);
  return axis < 0 ? axis += rank : axis;
}

void Inference::Axes(Integers& axes, int64_t rank) const {
  for (int64_t& axis : axes) Axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  Require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(),
          "an axis is given twice");
}

int64_t Inference::Merge(int64_t a, int64_t b, std::string_view what) const {
  Require(a == b || a == kUnknown || b == kUnknown, what, " differ: ", a,
          " and ", b);
  return std::max(a, b);
}

Shape Inference::Merge(const Shape& a, const Shape& b,
                       std::string_view what) const {
  Require(MayBeEqual({{}, a}, {{}, b}), what, " differ: [",
          absl::StrJoin(a, ","), "] and [", absl::StrJoin(b, ","), "]");
  Shape merged = a;
  for (size_t i = 0; i < a.size(); ++i) merged[i] = std::max(a[i], b[i]);
  return merged;
}

Shape Inference::Broadcast(const Shape& a, const Shape& b) const {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t left = a[a.size() - back];
    const int64_t right = b[b.size() - back];
    result[result.size() - back] =
        left == 1    ? right
        : right == 1 ? left
                     : Merge(left, right, "dimensions that are not broadcast");
  }
  return result;
}

int64_t Inference::Plus(int64_t a, int64_t b) const {
  int64_t sum = kUnknown;
  if (a == kUnknown || b == kUnknown) return sum;
  Require(!__builtin_add_overflow(a, b, &sum), "a size is too large");
  return sum;
}

int64_t Inference::Times(int64_t a, int64_t b) const {
  int64_t product = kUnknown;
  if (a == kUnknown || b == kUnknown) return product;
  Require(!__builtin_mul_overflow(a, b, &product), "a size is too large");
  return product;
}

Shape Part(const Shape& shape, int64_t begin, int64_t end) {
  return {shape.begin() + begin,
          shape.begin() + std::min<int64_t>(end, std::ssize(shape))};
}

Shape Joined(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape& part : parts) {
    whole.insert(whole.end(), part.begin(), part.end());
  }
  return whole;
}

Integers Ascending(int64_t begin, int64_t end) {
  Integers range(std::max<int64_t>(end - begin, 0));
  std::iota(range.begin(), range.end(), begin);
  return range;
}

Integers Inverted(const Integers& perm) {
  Integers inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

std::vector<TensorType> TypesOf(const std::vector<Tensor>& tensors) {
  std::vector<TensorType> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(tensor.type());
  return types;
}

bool IsKnown(const Shape& shape) {
  return std::count(shape.begin(), shape.end(), kUnknown) == 0;
}

bool MayBeEqual(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype &&
         std::equal(a.shape.begin(), a.shape.end(), b.shape.begin(),
                    b.shape.end(), [](int64_t left, int64_t right) {
                      return left == right || std::min(left, right) == kUnknown;
                    });
}

absl::Status CheckType(TensorType type) {
  std::replace(type.shape.begin(), type.shape.end(), kUnknown, int64_t{1});
  return ByteSize(type).status();
}

absl::StatusOr<Signature> Infer(const OpDefinition& definition, Op op,
                                std::vector<TensorType> inputs) {
  Signature signature{op, std::move(inputs)};
  absl::Status status;
  try {
    Inference inference(definition, signature);
    definition.shape_rule(inference);
  } catch (const Inference::Refusal& refusal) {
    status = refusal.status;
  }
  for (const TensorType& output : signature.outputs) {
    status.Update(CheckType(output));
  }
  if (status.ok()) return signature;
  return WithMessage(status, Cat(MessageOf(status), ", in ", ToString(op),
                                 signature.inputs.empty() ? "" : " of ",
                                 Listed(signature.inputs)));
}

}  // namespace mortise
