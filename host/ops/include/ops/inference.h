// The tools with which an op's shape rule is written.

#ifndef MORTISE_HOST_OPS_INFERENCE_H_
#define MORTISE_HOST_OPS_INFERENCE_H_

#include <cassert>
#include <string>
#include <string_view>

#include "ops/definitions.h"

namespace mortise {

inline constexpr int64_t kUnknown = MORTISE_UNKNOWN_DIMENSION;

// The state of one run of a shape rule: it reads the inputs and attributes of a
// signature, and adds its outputs. A requirement that is not met throws a
// Refusal. Infer catches that, and adds the inputs and attributes to its
// message. The functions on dimensions accept unknown ones.
class Inference {
 public:
  struct Refusal {
    absl::Status status;
  };

  Inference(const OpDefinition& definition, Signature& signature)
      : definition_(definition), signature_(signature) {}

  const Signature& signature() const { return signature_; }
  DType dtype(size_t input) const { return signature_.inputs[input].dtype; }
  const Shape& shape(size_t input) const {
    return signature_.inputs[input].shape;
  }
  int64_t rank(size_t input) const { return std::ssize(shape(input)); }

  // Gives an attribute, which the rule may change. The op must have it, with
  // this type.
  template <typename T>
  T& Get(std::string_view name) {
    const T* value = signature_.op.Find<T>(name);
    assert(value);
    return *const_cast<T*>(value);
  }
  // Gives an attribute whose default depends on the inputs. If the op lacks it,
  // it is first added with the value `standard`.
  template <typename T>
  T& GetOr(std::string_view name, T standard) {
    if (!signature_.op.Find<T>(name)) Insert({std::string(name), standard});
    return Get<T>(name);
  }

  // Requires these inputs to have one dtype, which the op takes, and gives it.
  DType T(std::initializer_list<size_t> inputs = {0}) const;
  DType DTypeAttribute();
  // Requires that no dimension is negative.
  Shape ShapeAttribute(std::string_view name);
  void RequireRank(size_t input, int64_t rank) const;
  void RequireIndices(size_t input) const;
  // Requires that an input can be broadcast to `whole`.
  void RequireBroadcast(size_t input, const Shape& whole) const;

  // These check axes against a rank, and rewrite the negative ones, which count
  // from the end. Axes also sorts them.
  int64_t Axis(int64_t& axis, int64_t rank) const;
  void Axes(Integers& axes, int64_t rank) const;

  // Requires the two to be equal where both are known, and gives what is known
  // of either. `what` names them in the error.
  int64_t Merge(int64_t a, int64_t b, std::string_view what) const;
  Shape Merge(const Shape& a, const Shape& b, std::string_view what) const;
  Shape Broadcast(const Shape& a, const Shape& b) const;
  int64_t Plus(int64_t a, int64_t b) const;
  int64_t Times(int64_t a, int64_t b) const;

  void Output(DType dtype, Shape shape) {
    signature_.outputs.push_back({dtype, std::move(shape)});
  }

  template <typename... Pieces>
  void Require(bool met, const Pieces&... cause) const {
    if (!met) Refuse(Cat(cause...));
  }
  [[noreturn]] static void Refuse(std::string_view cause);

 private:
  void Insert(Attribute attribute);

  const OpDefinition& definition_;
  Signature& signature_;
};

// Gives the dimensions from `begin` up to `end`, or to the last.
Shape Part(const Shape& shape, int64_t begin, int64_t end = INT64_MAX);
Shape Joined(std::initializer_list<Shape> parts);
// Gives the integers from `begin` up to `end`, without `end` itself.
Integers Ascending(int64_t begin, int64_t end);
// Gives the order of axes that undoes a transposition by `perm`.
Integers Inverted(const Integers& perm);
inline Integers ListOf(const Shape& shape) {
  return {shape.begin(), shape.end()};
}

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_INFERENCE_H_
