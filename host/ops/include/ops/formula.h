// The tools with which an op's expansion or gradient is written, so that it
// reads as a formula:
//
//   const Term e = (x - x.Reduce("Max", {-1})).Apply("Exp");
//   return e / e.Reduce("Sum", {-1});

#ifndef MORTISE_HOST_OPS_FORMULA_H_
#define MORTISE_HOST_OPS_FORMULA_H_

#include <cassert>
#include <string>
#include <vector>

#include "ops/inference.h"

namespace mortise {

// A tensor of known shape, and the chain on which further ops are run on it.
// Each function runs one op, or none if that would change nothing. Once an op
// has failed they throw Failure, so a Term is never null and its type can
// always be read. By, ByAll and RunGradient catch that.
class Term : public Tensor {
 public:
  // The cause is the status of the chain.
  struct Failure {};

  Term(OpChain& ops, Tensor tensor);

  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t count() const { return ElementCount(shape()); }
  // A negative axis counts from the end.
  int64_t size(int64_t axis) const;

  // Runs an op whose first input is this tensor.
  Term Apply(const char* op, std::vector<Attribute> attributes = {}) const;
  Term With(const char* op, std::vector<Tensor> others,
            std::vector<Attribute> attributes = {}) const;
  std::vector<Term> ApplyAll(const Op& op, size_t output_count) const;

  // These make tensors of this one's dtype. A scalar needs no kernel.
  Term Scalar(double value) const;
  Term Filled(const Shape& shape, double value) const;

  Term Cast(DType dtype) const;
  Term Reshape(const Shape& shape) const;
  Term Flat() const { return Reshape({count()}); }
  // Gives a matrix whose rows are along the last axis.
  Term AsRows() const;
  Term Transpose(const Integers& perm) const;
  Term BroadcastTo(const Shape& shape) const;
  Term Slice(int64_t axis, int64_t begin, int64_t size) const;
  Term Gather(int64_t axis, const Tensor& indices) const;
  // Adds a margin of `value` before and after one axis.
  Term Margins(int64_t axis, int64_t before, int64_t after, double value) const;
  // Runs Sum, Max or the like. The axes stay, with a size of 1, if `keep_dims`.
  Term Reduce(const char* op, Integers axes, bool keep_dims = true) const;
  Term MatMul(const Tensor& b, bool transpose_a = false,
              bool transpose_b = false) const;

  Term Equals(const Tensor& other) const { return With("Equal", {other}); }
  Term Equals(double value) const { return Equals(Scalar(value)); }
  Term Below(const Tensor& other) const { return With("Less", {other}); }
  Term Below(double value) const { return Below(Scalar(value)); }
  // For a bool tensor: `a` where it holds, and `b` elsewhere.
  Term Select(const Term& a, const Term& b) const;
  Term Select(double a, const Term& b) const { return Select(b.Scalar(a), b); }
  Term Select(const Term& a, double b) const { return Select(a, a.Scalar(b)); }

  // For indices: the same as int64, and a failure for any that is not from 0 to
  // `bound` - 1. The device finds that out, so the host need not wait for it.
  Term Checked(int64_t bound) const;

 private:
  OpChain* ops_;
};

inline Term operator+(const Term& a, const Term& b) {
  return a.With("Add", {b});
}
inline Term operator-(const Term& a, const Term& b) {
  return a.With("Sub", {b});
}
inline Term operator*(const Term& a, const Term& b) {
  return a.With("Mul", {b});
}
inline Term operator/(const Term& a, const Term& b) {
  return a.With("Div", {b});
}
inline Term operator-(const Term& x) { return x.Apply("Neg"); }
inline Term operator+(const Term& a, double b) { return a + a.Scalar(b); }
inline Term operator-(const Term& a, double b) { return a - a.Scalar(b); }
inline Term operator*(const Term& a, double b) { return a * a.Scalar(b); }
inline Term operator/(const Term& a, double b) { return a / a.Scalar(b); }
inline Term operator-(double a, const Term& b) { return b.Scalar(a) - b; }
inline Term operator/(double a, const Term& b) { return b.Scalar(a) / b; }

// One use of an op, with inputs `x`, and the chain on which to compute with it.
struct Formula {
  OpChain& ops;
  const Op& op;  // Its attributes are in canonical form.
  const std::vector<Tensor>& x;

  Term In(size_t input) const { return {ops, x[input]}; }
  Shape shape(size_t input) const { return x[input].type().shape; }

  // Gives an attribute. The op must have it, with this type.
  template <typename T>
  const T& Get(std::string_view name) const {
    const T* value = op.Find<T>(name);
    assert(value);
    return *value;
  }
  // Gives the op's attributes, leaving out the one named `without` and adding
  // those of `with`.
  std::vector<Attribute> Attributes(std::string_view without,
                                    std::vector<Attribute> with = {}) const;

  Term Run(const char* name, const std::vector<Tensor>& inputs,
           std::vector<Attribute> attributes = {}) const;
  Term Fill(const TensorType& type, double value) const;
  // Gives the int64 vector 0, 1, 2 and so on.
  Term Iota(int64_t count) const;
  // These upload values that the host has worked out. Integers are int64.
  Term Index(int64_t value) const { return Constant(Shape{}, Integers{value}); }
  Term Constant(const Shape& shape, const Integers& values) const;
  Term Constant(const TensorType& type,
                const std::vector<double>& values) const;
  // Waits for a tensor of integers, and gives them. Only an expansion may read,
  // since a gradient may be running in a trace.
  Integers Read(const Term& integers) const;

  // Fails with INVALID_ARGUMENT, as a kernel does that refuses its data.
  [[noreturn]] void Refuse(std::string_view cause) const;
};

// What an expansion is given. An output's dimension is unknown only if the data
// decides it.
struct Expanding : Formula {
  const TensorType& output(size_t index = 0) const { return outputs[index]; }

  const std::vector<TensorType>& outputs;
};

// These make an expansion of a formula, for an op with one output or several.
Expansion By(std::function<Term(const Expanding&)> formula);
Expansion ByAll(std::function<std::vector<Term>(const Expanding&)> formula);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_FORMULA_H_
