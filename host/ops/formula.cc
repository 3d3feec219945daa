#include "ops/formula.h"

#include <algorithm>

#include "ops/array.h"

namespace mortise {

Term::Term(OpChain& ops, Tensor tensor)
    : Tensor(std::move(tensor)), ops_(&ops) {
  if (!ops.status().ok()) throw Failure{};
}

int64_t Term::size(int64_t axis) const {
  const Shape own = shape();
  return own[axis < 0 ? axis + std::ssize(own) : axis];
}

Term Term::Apply(const char* op, std::vector<Attribute> attributes) const {
  return With(op, {}, std::move(attributes));
}

Term Term::With(const char* op, std::vector<Tensor> others,
                std::vector<Attribute> attributes) const {
  others.insert(others.begin(), *this);
  return {*ops_, (*ops_)(op, others, std::move(attributes))};
}

std::vector<Term> Term::ApplyAll(const Op& op, size_t output_count) const {
  std::vector<Term> terms;
  for (Tensor& output : ops_->Execute(op, {*this}, output_count)) {
    terms.emplace_back(*ops_, std::move(output));
  }
  return terms;
}

Term Term::Scalar(double value) const {
  Array scalar = Array::Of({dtype(), {}});
  scalar.Set(0, value);
  return {*ops_, ops_->Constant(scalar.type, scalar.bytes)};
}

Term Term::Filled(const Shape& shape, double value) const {
  return {*ops_, (*ops_)("Fill", {},
                         {{"shape", ListOf(shape)},
                          {"dtype", ToString(dtype())},
                          {"value", value}})};
}

Term Term::Cast(DType to) const {
  return to == dtype() ? *this : Apply("Cast", {{"dtype", ToString(to)}});
}

Term Term::Reshape(const Shape& to) const {
  return to == shape() ? *this : Apply("Reshape", {{"shape", ListOf(to)}});
}

Term Term::AsRows() const {
  return Reshape({ElementCount(Part(shape(), 0, rank() - 1)), size(-1)});
}

// Moving axes of size 1 changes only the shape.
Term Term::Transpose(const Integers& perm) const {
  const Shape own = shape();
  Shape moved;
  Integers long_axes;
  for (const int64_t axis : perm) {
    moved.push_back(own[axis]);
    if (own[axis] != 1) long_axes.push_back(axis);
  }
  return std::is_sorted(long_axes.begin(), long_axes.end())
             ? Reshape(moved)
             : Apply("Transpose", {{"perm", perm}});
}

Term Term::BroadcastTo(const Shape& to) const {
  return to == shape() ? *this : Apply("BroadcastTo", {{"shape", ListOf(to)}});
}

Term Term::Slice(int64_t axis, int64_t begin, int64_t size) const {
  Integers sizes = ListOf(shape());
  if (std::exchange(sizes[axis], size) == size) return *this;
  Integers begins(sizes.size());
  begins[axis] = begin;
  return Apply("Slice", {{"begin", begins}, {"size", sizes}});
}

Term Term::Gather(int64_t axis, const Tensor& indices) const {
  return With("Gather", {indices}, {{"axis", axis}});
}

Term Term::Margins(int64_t axis, int64_t before, int64_t after,
                   double value) const {
  if (before == 0 && after == 0) return *this;
  const auto margin = [&](int64_t width) {
    Shape own = shape();
    own[axis] = width;
    return Filled(own, value);
  };
  std::vector<Tensor> parts = {*this};
  if (before > 0) parts.insert(parts.begin(), margin(before));
  if (after > 0) parts.push_back(margin(after));
  return {*ops_, (*ops_)("Concat", parts, {{"axis", axis}})};
}

Term Term::Reduce(const char* op, Integers axes, bool keep_dims) const {
  return Apply(op,
               {{"axes", std::move(axes)}, {"keep_dims", int64_t{keep_dims}}});
}

Term Term::MatMul(const Tensor& b, bool transpose_a, bool transpose_b) const {
  return With("MatMul", {b},
              {{"transpose_a", int64_t{transpose_a}},
               {"transpose_b", int64_t{transpose_b}}});
}

Term Term::Select(const Term& a, const Term& b) const {
  return With("Select", {a, b});
}

// Gather refuses a bad index even if it has nothing to copy. Adding the sum of
// that nothing makes a late failure poison all that is computed from the index.
Term Term::Checked(int64_t bound) const {
  const Term wide = Cast(kInt64);
  const Term nothing = wide.Filled({bound, 0}, 0).Gather(0, wide.Flat());
  return wide + nothing.Reduce("Sum", {0, 1}, false);
}

std::vector<Attribute> Formula::Attributes(std::string_view without,
                                           std::vector<Attribute> with) const {
  for (const Attribute& attribute : op.attributes) {
    if (attribute.name != without) with.push_back(attribute);
  }
  return with;
}

Term Formula::Run(const char* name, const std::vector<Tensor>& inputs,
                  std::vector<Attribute> attributes) const {
  return {ops, ops(name, inputs, std::move(attributes))};
}

Term Formula::Fill(const TensorType& type, double value) const {
  return Run("Fill", {},
             {{"shape", ListOf(type.shape)},
              {"dtype", ToString(type.dtype)},
              {"value", value}});
}

Term Formula::Iota(int64_t count) const {
  return Run("Iota", {}, {{"count", count}});
}

Term Formula::Constant(const Shape& shape, const Integers& values) const {
  return {ops, ops.Constant({kInt64, shape},
                            {reinterpret_cast<const char*>(values.data()),
                             values.size() * sizeof(int64_t)})};
}

Term Formula::Constant(const TensorType& type,
                       const std::vector<double>& values) const {
  Array array = Array::Of(type);
  for (int64_t i = 0; i < std::ssize(values); ++i) array.Set(i, values[i]);
  return {ops, ops.Constant(type, array.bytes)};
}

Integers Formula::Read(const Term& integers) const {
  auto values = integers.Cast(kInt64).Read<int64_t>(ops.context());
  if (values.ok()) return *std::move(values);
  ops.Take(values.status());
  throw Term::Failure{};
}

void Formula::Refuse(std::string_view cause) const {
  ops.Take(Error(MORTISE_INVALID_ARGUMENT, cause));
  throw Term::Failure{};
}

Expansion ByAll(std::function<std::vector<Term>(const Expanding&)> formula) {
  return [formula = std::move(formula)](
             OpChain& ops, const Signature& signature,
             const std::vector<Tensor>& inputs) -> std::vector<Tensor> {
    try {
      const std::vector<Term> outputs =
          formula({{ops, signature.op, inputs}, signature.outputs});
      return {outputs.begin(), outputs.end()};
    } catch (const Term::Failure&) {
      return {};
    }
  };
}

Expansion By(std::function<Term(const Expanding&)> formula) {
  return ByAll([formula = std::move(formula)](const Expanding& expanding) {
    return std::vector{formula(expanding)};
  });
}

}  // namespace mortise
