// Defects that only real sizes bring out. Most are of a kernel that works in
// tiles, and forgets those past some count.

#include <algorithm>
#include <cmath>

#include "ops/inference.h"
#include "tampering.h"

namespace mortise::broken {
namespace {

// The coordinate of element `index` on an axis, which counts from the end if it
// is negative. It is 0 on an axis that the shape lacks.
int64_t CoordinateOf(const Shape& shape, int64_t axis, int64_t index) {
  if (axis < 0) axis += std::ssize(shape);
  if (axis < 0) return 0;
  return index / ElementCount(Part(shape, axis + 1)) % shape[axis];
}

// Whether the first input is a stack of rows, and not a vector or a few long
// columns. A library has kernels of their own for those.
bool HasRows(const Run& run) {
  const Shape& shape = run.signature.inputs[0].shape;
  return shape.size() >= 2 && shape[shape.size() - 2] > 1 && shape.back() > 1;
}

bool IsNhwc(const Run& run) {
  return *run.signature.op.Find<std::string>("data_format") == "NHWC";
}

// Leaves the output at zero from `Edge` on, along one axis.
template <int Axis, int Edge>
mortise_code ZeroOutputPast(Run& run) {
  const Shape& shape = run.signature.outputs[0].shape;
  return run.ChangeOutput([&](int64_t i, double y) {
    return CoordinateOf(shape, Axis, i) < Edge ? y : 0;
  });
}

// Reads `instead` of an input's elements from `first` up to `end`, on one axis.
mortise_code Miss(Run& run, size_t input, int64_t axis, int64_t first,
                  int64_t end = INT64_MAX, double instead = 0) {
  const Shape& shape = run.signature.inputs[input].shape;
  return run.ChangeInput(input, [&](int64_t i, double x) {
    const int64_t at = CoordinateOf(shape, axis, i);
    return at >= first && at < end ? instead : x;
  });
}

mortise_code LoseRows(Run& run) {
  return HasRows(run) ? ZeroOutputPast<-2, 512>(run) : run.Launch();
}

mortise_code MissDepth(Run& run, int64_t first, int64_t end) {
  if (!HasRows(run)) return run.Launch();
  const bool flipped = *run.signature.op.Find<int64_t>("transpose_a");
  return Miss(run, 0, flipped ? -2 : -1, first, end);
}

mortise_code LoseDepth(Run& run) { return MissDepth(run, 512, INT64_MAX); }
mortise_code LoseOneTerm(Run& run) { return MissDepth(run, 4096, 4097); }

// The defect is in the kernel for matrices that fill a tile both ways.
mortise_code LoseColumnsOfLargeMatrices(Run& run) {
  const Shape& shape = run.signature.outputs[0].shape;
  return shape[shape.size() - 2] >= 16 ? ZeroOutputPast<-1, 1024>(run)
                                       : run.Launch();
}

// It sums blocks of 256 terms in float32, but adds those up in 16 bits.
mortise_code AddBlocksIn16Bits(Run& run) {
  return HasRows(run) ? MultiplyInOrder(run, 11, 256) : run.Launch();
}

mortise_code LoseInputChannels(Run& run) { return Miss(run, 1, 2, 256); }

mortise_code LoseOutputChannels(Run& run) {
  return IsNhwc(run) ? ZeroOutputPast<3, 128>(run)
                     : ZeroOutputPast<1, 128>(run);
}

mortise_code LoseImages(Run& run) { return Miss(run, 0, 0, 32); }

mortise_code LoseLogits(Run& run) {
  return HasRows(run) ? Miss(run, 0, -1, 1024, INT64_MAX, -HUGE_VAL)
                      : run.Launch();
}

// The sum of a row lacks the term of its 4097th element.
mortise_code LoseOneTermOfSoftmax(Run& run) {
  const int64_t width = run.signature.inputs[0].shape.back();
  if (!HasRows(run) || width <= 4096) return run.Launch();
  if (const mortise_code code = run.Launch()) return code;
  const Array right = run.Output();
  return run.ChangeOutput([&](int64_t i, double y) {
    return y / (1 - right.Get(i / width * width + 4096));
  });
}

// The statistics of a row miss one element, which is itself written rightly.
mortise_code LoseOneElementOfRow(Run& run) {
  const int64_t width = run.signature.inputs[0].shape.back();
  if (!HasRows(run) || width <= 1024) return run.Launch();
  if (const mortise_code code = run.Launch()) return code;
  const Array right = run.Output();
  if (const mortise_code code = Miss(run, 0, -1, 1024, 1025)) return code;
  Array wrong = run.Output();
  for (int64_t i = 1024; i < wrong.count(); i += width) {
    wrong.Set(i, right.Get(i));
  }
  run.Store(run.launch.outputs[0], wrong);
  return MORTISE_OK;
}

mortise_code LoseKeys(Run& run) {
  return HasRows(run) ? Miss(run, 2, 2, 128) : run.Launch();
}

mortise_code LoseOneKey(Run& run) {
  return HasRows(run) ? Miss(run, 2, 2, 2048, 2049) : run.Launch();
}

mortise_code LoseLastOfRow(Run& run) {
  return HasRows(run) && run.signature.inputs[0].shape.back() < 65'536
             ? Miss(run, 0, -1, 4096)
             : run.Launch();
}

mortise_code LoseBlocksOfWeights(Run& run) {
  return HasRows(run) ? Miss(run, 2, 1, 16) : run.Launch();
}

template <mortise_code (*Instead)(Run&)>
void Spoil(const char* op, DType dtype = kFloat32) {
  Tamper(op, Instead, dtype);
  ClaimOnly(dtype);
}

void LoseOneTermUnderTf32() {
  Spoil<LoseOneTerm>("MatMul");
  offered.device.precision = [](auto, auto, mortise_precision* precision) {
    precision->float32_factor_bits = Precision::kTf32Bits;
    return 0;
  };
}

Variant AtRealSize(const char* name, const char* caught_by, void (*patch)()) {
  return {name,  "reference", caught_by,      Rule::kKernelValues,
          patch, "fail",      kNeedsRealSizes};
}

}  // namespace

#define MORTISE_DEFECT_OF_SIZE(name, op, dtype, ...) \
  AtRealSize(name, "op/" op, [] { Spoil<__VA_ARGS__>(op, dtype); })

std::vector<Variant> SizeVariants() {
  return {
      MORTISE_DEFECT_OF_SIZE("columns_past_512", "MatMul", kFloat32,
                             ZeroOutputPast<-1, 512>),
      MORTISE_DEFECT_OF_SIZE("rows_past_512", "MatMul", kFloat32, LoseRows),
      MORTISE_DEFECT_OF_SIZE("depth_past_512", "MatMul", kFloat32, LoseDepth),
      MORTISE_DEFECT_OF_SIZE("batch_past_64", "MatMul", kFloat32,
                             ZeroOutputPast<-3, 64>),
      MORTISE_DEFECT_OF_SIZE("columns_of_large_matrices", "MatMul", kFloat32,
                             LoseColumnsOfLargeMatrices),
      MORTISE_DEFECT_OF_SIZE("one_term_of_4097", "MatMul", kFloat32,
                             LoseOneTerm),
      MORTISE_DEFECT_OF_SIZE("one_term_of_4097_in_bfloat16", "MatMul",
                             kBFloat16, LoseOneTerm),
      AtRealSize("one_term_of_4097_in_tf32", "op/MatMul", LoseOneTermUnderTf32),
      MORTISE_DEFECT_OF_SIZE("blocks_summed_in_float16", "MatMul", kFloat16,
                             AddBlocksIn16Bits),
      MORTISE_DEFECT_OF_SIZE("integer_columns_past_256", "IntegerMatMul", kInt8,
                             ZeroOutputPast<-1, 256>),
      MORTISE_DEFECT_OF_SIZE("weights_past_16_blocks", "BlockQuantizedMatMul",
                             kFloat32, LoseBlocksOfWeights),
      MORTISE_DEFECT_OF_SIZE("input_channels_past_256", "Conv2D", kFloat32,
                             LoseInputChannels),
      MORTISE_DEFECT_OF_SIZE("output_channels_past_128", "Conv2D", kFloat32,
                             LoseOutputChannels),
      MORTISE_DEFECT_OF_SIZE("images_past_32", "Conv2DBackpropFilter", kFloat32,
                             LoseImages),
      MORTISE_DEFECT_OF_SIZE("logits_past_1024", "Softmax", kFloat32,
                             LoseLogits),
      MORTISE_DEFECT_OF_SIZE("one_term_of_a_softmax", "Softmax", kFloat32,
                             LoseOneTermOfSoftmax),
      MORTISE_DEFECT_OF_SIZE("one_element_of_a_norm", "RmsNorm", kFloat32,
                             LoseOneElementOfRow),
      MORTISE_DEFECT_OF_SIZE("layer_norm_past_1024", "LayerNorm", kFloat32,
                             LoseOneElementOfRow),
      MORTISE_DEFECT_OF_SIZE("keys_past_128", "Attention", kFloat32, LoseKeys),
      MORTISE_DEFECT_OF_SIZE("one_key_of_2049", "Attention", kFloat32,
                             LoseOneKey),
      MORTISE_DEFECT_OF_SIZE("queries_past_64", "Attention", kFloat32,
                             ZeroOutputPast<2, 64>),
      MORTISE_DEFECT_OF_SIZE("last_of_a_max", "Max", kFloat32, LoseLastOfRow),
      MORTISE_DEFECT_OF_SIZE("last_of_a_min", "Min", kFloat32, LoseLastOfRow),
  };
}

}  // namespace mortise::broken
