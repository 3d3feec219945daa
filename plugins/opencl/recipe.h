// How an op is computed for one signature: as data, with no OpenCL in it.

#ifndef MORTISE_PLUGINS_OPENCL_RECIPE_H_
#define MORTISE_PLUGINS_OPENCL_RECIPE_H_

#include <functional>
#include <optional>
#include <vector>

#include "kernels/plan.h"
#include "mortise/sdk/device.h"

namespace mortise::opencl {

// A place in an operand. The inputs are numbered first, then the outputs, then
// the scratch.
struct Slot {
  size_t index = 0;
  uint64_t offset = 0;
};

// One run of a kernel function.
struct Pass {
  const char* function;
  DType dtype;  // Which program it is from.
  Plan plan;
  std::vector<Slot> operands;
};

// A search of an input for a value that the op refuses.
struct Check {
  struct Finding {
    int64_t position;
    int64_t value;
  };
  Slot finding;
  // The finding is the first bad value, or a good one if there is none.
  std::function<absl::Status(Finding)> verdict;
};

// `count` products of an m by k and a k by n matrix. None of these is 0.
struct Gemm {
  // A sum of more terms than this is made in parts.
  static constexpr int64_t kLongSum = 4096;
  // CLBlast pads each side of a matrix to a multiple of at most this.
  static constexpr int64_t kLargestTile = 128;

  DType dtype;
  bool flip_a, flip_b;
  int64_t m, n, k;
  int64_t count = 1;
  Walk batch{};  // To the matrices of a, b and the output.
};

class Recipe {
 public:
  explicit Recipe(Signature given) : signature(std::move(given)) {}

  const TensorType& input(size_t i) const { return signature.inputs[i]; }
  const TensorType& output(size_t i = 0) const { return signature.outputs[i]; }
  Slot output_slot(size_t i = 0) const { return {signature.inputs.size() + i}; }
  template <typename T>
  const T& Get(std::string_view attribute) const {
    return *signature.op.Find<T>(attribute);
  }

  // A plan with an item for each element of output 0.
  Plan OverOutput(int op = 0) const;
  // The strides of an input that is broadcast to output 0.
  Shape Spread(size_t input) const;

  Slot AddScratch(uint64_t bytes);
  // A pass with no items is left out, since OpenCL has no empty range.
  void AddPass(const char* function, DType dtype, const Plan& plan,
               std::vector<Slot> operands);
  // Reduces input 0 over `axes`, which are in order.
  void AddReduction(int op, const Integers& axes, Slot result, Slot peaks = {});
  void RefuseZero(size_t divisors);
  // The bounds repeat. `noun` names one of the values.
  void RefuseOutside(size_t indices, const Shape& bounds, const char* noun);

  Signature signature;
  std::vector<uint64_t> scratch;  // The sizes.
  std::vector<Pass> passes;
  std::optional<Gemm> gemm;  // In place of the passes, where CLBlast can.
  std::optional<Check> check;

 private:
  void AddRounds(Plan plan, const TensorType& type, const Integers& axes,
                 Slot x, Slot peaks, Slot result);
  void AddCheck(const Plan& plan, size_t checked,
                decltype(Check::verdict) verdict);
};

// UNIMPLEMENTED for an op, a dtype or an attribute that has none.
absl::StatusOr<Recipe> RecipeFor(const Signature& signature, bool has_doubles);

// The recipes of layers.cc.
void MatMul(Recipe& recipe, int);
void Softmax(Recipe& recipe, int);
void CrossEntropy(Recipe& recipe, int);

// The recipes of moves.cc.
void Select(Recipe& recipe, int);
void Cast(Recipe& recipe, int);
void Fill(Recipe& recipe, int);
void BroadcastTo(Recipe& recipe, int);
void Transpose(Recipe& recipe, int);
void Slice(Recipe& recipe, int);
void Reverse(Recipe& recipe, int);
void Concat(Recipe& recipe, int);
void Gather(Recipe& recipe, int);
void GatherElements(Recipe& recipe, int);

// Adds a pass that sets output 0 to elements of input 0 along an axis.
// `indices` has the output's shape.
void AddPicks(Recipe& recipe, int64_t axis, Slot indices, DType index_dtype);

// The recipes of sorting.cc.
void TopK(Recipe& recipe, int);
void ScatterNd(Recipe& recipe, int);

// Sets of dtypes, by their codes.
inline constexpr int kFloats = 1 << kAsFloat32 | 1 << kAsFloat64;
inline constexpr int kIntegers = 1 << kAsInt32 | 1 << kAsInt64;
inline constexpr int kNumbers = kFloats | kIntegers;
inline constexpr int kBools = 1 << kAsBool;
inline constexpr int kAll = (2 << kAsBool) - 1;

// The dtype whose program moves elements of a dtype. It needs no doubles.
inline DType MoverOf(DType dtype) { return dtype == kFloat64 ? kInt64 : dtype; }

inline int64_t ElementSize(DType dtype) { return dtype.bits / 8; }

// For Plan.from and Plan.to. It is -1 for a dtype that no kernel knows.
int CodeFor(DType dtype);

// Of a dense tensor, in elements.
Shape Strides(const Shape& shape);
// The same, along the axes of a tensor of `rank` that it is broadcast to.
Shape BroadcastStrides(const Shape& shape, size_t rank, int64_t unit = 1);

// It joins the axes that it can, since each costs a division for each item.
Walk MakeWalk(const Shape& sizes, std::initializer_list<Shape> strides);
void SetBounds(Plan& plan, const Shape& bounds);
int64_t Locate(const Walk& walk, int operand, int64_t position);

}  // namespace mortise::opencl

#endif  // MORTISE_PLUGINS_OPENCL_RECIPE_H_
