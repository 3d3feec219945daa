#include "translations/expr.h"

#include <algorithm>
#include <cassert>

namespace mortise::onnx {
namespace {

// Whether `part` is broadcast to `whole` without making it larger.
bool Fits(const Expr& part, const Expr& whole) {
  if (part.rank() > whole.rank()) return false;
  for (int64_t axis = -part.rank(); axis < 0; ++axis) {
    if (part.size(axis) != 1 && part.size(axis) != whole.size(axis))
      return false;
  }
  return true;
}

}  // namespace

DType Wide(DType dtype) {
  return dtype == kFloat16 || dtype == kBFloat16 ? kFloat32 : dtype;
}

int64_t Expr::Axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    call_->Fail(ToString(type()), " has no axis ", axis);
  }
  return axis < 0 ? axis + rank() : axis;
}

int64_t Expr::Span(int64_t begin, int64_t end) const {
  return ElementCount(Part(shape(), std::min(begin, rank()), end));
}

const Expr& Expr::OfRank(int64_t wanted) const {
  if (rank() != wanted) {
    call_->Fail(ToString(type()), " must have a rank of ", wanted);
  }
  return *this;
}

bool Expr::Is(double number) const {
  return known() && count() == 1 && known()->Get(0) == number;
}

Expr Expr::Apply(const char* op, Attributes attributes) const {
  return With(op, {}, attributes);
}

Expr Expr::With(const char* op, std::initializer_list<Value> others,
                Attributes attributes) const {
  return WithAll(1, op, others, attributes)[0];
}

Exprs Expr::WithAll(size_t output_count, const char* op,
                    std::initializer_list<Value> others,
                    Attributes attributes) const {
  Values inputs = {*this};
  inputs.insert(inputs.end(), others);
  Exprs outputs;
  for (Value& y : call_->Execute({op, attributes}, inputs, output_count)) {
    outputs.emplace_back(*call_, std::move(y));
  }
  return outputs;
}

Expr Expr::Scalar(double number) const {
  return {*call_, Call::Scalar(number, dtype())};
}

Expr Expr::Filled(const Shape& shape, double number) const {
  return {*call_, (*call_)("Fill", {},
                           {{"shape", ListOf(shape)},
                            {"dtype", mortise::ToString(dtype())},
                            {"value", number}})};
}

Expr Expr::Table(const Shape& shape, const std::vector<double>& numbers) const {
  assert(ElementCount(shape) == std::ssize(numbers));
  Array array = Array::Of({dtype(), shape});
  for (int64_t i = 0; i < std::ssize(numbers); ++i) array.Set(i, numbers[i]);
  return {*call_, Value(std::move(array))};
}

Expr Expr::Indices(const Integers& elements) const {
  return {*call_, Call::Constant({std::ssize(elements)}, elements)};
}

Expr Expr::Iota(int64_t count) const {
  return {*call_, (*call_)("Iota", {}, {{"count", count}})};
}

Expr Expr::Cast(DType to) const { return {*call_, call_->Cast(*this, to)}; }

Expr Expr::Bitcast(DType to) const {
  return to == dtype() ? *this
                       : Apply("Bitcast", {{"dtype", mortise::ToString(to)}});
}

Expr Expr::Reshape(const Shape& to) const {
  if (!ByteSize({dtype(), to}).ok() || ElementCount(to) != count()) {
    call_->Fail(ToString(type()), " cannot be reshaped to ",
                ToString(TensorType{dtype(), to}));
  }
  return {*call_, call_->Reshape(*this, to)};
}

Expr Expr::Regroup(int64_t begin, int64_t end, const Shape& parts) const {
  assert(0 <= begin && begin <= end);
  if (end > rank()) call_->Fail(ToString(type()), " has too few axes");
  return Reshape(Joined({Part(shape(), 0, begin), parts, Part(shape(), end)}));
}

Expr Expr::Unsqueeze(int64_t axis) const {
  const int64_t at = axis < 0 ? axis + rank() + 1 : axis;
  if (at < 0 || at > rank()) {
    call_->Fail(ToString(type()), " cannot be given an axis ", axis);
  }
  return Regroup(at, at, {1});
}

Expr Expr::Along(int64_t axis, const Expr& whole) const {
  Shape to(whole.rank() - whole.Axis(axis), 1);
  to[0] = count();
  return Reshape(to);
}

Expr Expr::Transpose(const Integers& perm) const {
  const Integers axes = Ascending(0, rank());
  if (!std::ranges::is_permutation(perm, axes)) {
    call_->Fail("the permutation does not suit ", ToString(type()));
  }
  // Moving axes of size 1 changes only the shape.
  Shape moved;
  Integers long_axes;
  for (const int64_t axis : perm) {
    moved.push_back(size(axis));
    if (size(axis) != 1) long_axes.push_back(axis);
  }
  if (std::ranges::is_sorted(long_axes)) return Reshape(moved);
  return {*call_, call_->Transpose(*this, perm)};
}

Expr Expr::MoveAxis(int64_t from, int64_t to) const {
  Integers perm = Ascending(0, rank());
  perm.erase(perm.begin() + Axis(from));
  perm.insert(perm.begin() + Axis(to), Axis(from));
  return Transpose(perm);
}

Expr Expr::BroadcastTo(const Shape& to) const {
  return {*call_, call_->BroadcastTo(*this, to)};
}

Expr Expr::Slice(int64_t axis, int64_t begin, int64_t length) const {
  if (length < 0) call_->Fail(ToString(type()), " is too short");
  if (begin == 0 && length == size(axis)) return *this;
  Integers begins(rank()), sizes = ListOf(shape());
  begins[Axis(axis)] = begin;
  sizes[Axis(axis)] = length;
  return Apply("Slice", {{"begin", begins}, {"size", sizes}});
}

Expr Expr::At(int64_t axis, int64_t index) const {
  return Slice(axis, index, 1).Regroup(Axis(axis), Axis(axis) + 1, {});
}

Expr Expr::Gather(int64_t axis, const Value& indices) const {
  return With("Gather", {indices}, {{"axis", axis}});
}

Expr Expr::Margins(int64_t axis, int64_t before, int64_t after,
                   double number) const {
  const int64_t length = size(axis);
  if (before < -length || after < -length) {
    return Margins(axis, std::max<int64_t>(before, 0),
                   std::max<int64_t>(after, 0), number)
        .Slice(axis, std::max<int64_t>(-before, 0), length + before + after);
  }
  const int64_t first = std::max<int64_t>(-before, 0);
  const Expr kept =
      Slice(axis, first, length - first + std::min<int64_t>(after, 0));
  if (before <= 0 && after <= 0) return kept;
  Integers paddings(2 * rank());
  paddings[2 * Axis(axis)] = std::max<int64_t>(before, 0);
  paddings[2 * Axis(axis) + 1] = std::max<int64_t>(after, 0);
  return kept.Apply("Pad", {{"paddings", paddings}, {"value", number}});
}

Expr Expr::Reduce(const char* op, const Integers& axes, bool keep_dims) const {
  if (axes.empty()) return *this;
  return Apply(op, {{"axes", axes}, {"keep_dims", int64_t{keep_dims}}});
}

Expr Expr::MatMul(const Value& b, bool transpose_a, bool transpose_b) const {
  return With("MatMul", {b},
              {{"transpose_a", int64_t{transpose_a}},
               {"transpose_b", int64_t{transpose_b}}});
}

Expr Expr::Biased(const Expr& bias) const {
  if (!bias) return *this;
  return With(rank() < 2 ? "Add" : "BiasAdd", {bias});
}

Expr Concat(const Exprs& parts, int64_t axis) {
  assert(!parts.empty());
  const Expr& first = parts[0];
  axis = first.Axis(axis);
  if (parts.size() == 1) return first;
  return {first.call(), first.call()("Concat", {parts.begin(), parts.end()},
                                     {{"axis", axis}})};
}

Expr Stack(Exprs parts, int64_t axis) {
  for (Expr& part : parts) part = part.Unsqueeze(axis);
  return Concat(parts, axis);
}

Expr Where(const Expr& condition, const Expr& a, const Expr& b) {
  // Exporters guard a softmax with a condition that only the shapes decide.
  const Array* known = condition.known();
  if (known && condition.count() > 0 &&
      known->bytes.find_first_not_of(known->bytes[0]) == std::string::npos) {
    const Expr& chosen = known->bytes[0] ? a : b;
    if (Fits(condition, chosen) && Fits(a, chosen) && Fits(b, chosen)) {
      return chosen;
    }
  }
  return condition.With("Select", {a, b});
}
Expr Where(const Expr& condition, double a, const Expr& b) {
  return Where(condition, b.Scalar(a), b);
}
Expr Where(const Expr& condition, const Expr& a, double b) {
  return Where(condition, a, a.Scalar(b));
}

Expr operator+(const Expr& a, const Expr& b) { return a.With("Add", {b}); }
Expr operator-(const Expr& a, const Expr& b) { return a.With("Sub", {b}); }
Expr operator*(const Expr& a, const Expr& b) { return a.With("Mul", {b}); }
Expr operator/(const Expr& a, const Expr& b) { return a.With("Div", {b}); }
Expr operator<(const Expr& a, const Expr& b) { return a.With("Less", {b}); }
Expr operator<=(const Expr& a, const Expr& b) {
  return a.With("LessEqual", {b});
}
Expr operator&(const Expr& a, const Expr& b) { return a.With("And", {b}); }
Expr operator-(const Expr& x) { return x.Apply("Neg"); }

Expr operator+(const Expr& a, double b) { return b == 0 ? a : a + a.Scalar(b); }
Expr operator-(const Expr& a, double b) { return b == 0 ? a : a - a.Scalar(b); }
Expr operator*(const Expr& a, double b) { return b == 1 ? a : a * a.Scalar(b); }
Expr operator/(const Expr& a, double b) { return b == 1 ? a : a / a.Scalar(b); }
Expr operator<(const Expr& a, double b) { return a < a.Scalar(b); }
Expr operator>(const Expr& a, double b) { return a.Scalar(b) < a; }
Expr operator-(double a, const Expr& b) { return b.Scalar(a) - b; }
Expr operator/(double a, const Expr& b) { return b.Scalar(a) / b; }

}  // namespace mortise::onnx
