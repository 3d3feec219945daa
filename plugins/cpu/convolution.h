// The float32 convolution that is made of the plugin's own matrix product.

#ifndef MORTISE_PLUGINS_CPU_CONVOLUTION_H_
#define MORTISE_PLUGINS_CPU_CONVOLUTION_H_

#include "dense.h"
#include "images.h"

namespace mortise::cpu {

// The geometry of Conv2D, GroupedConv2D or a gradient of one.
Convolution DescribeConvolution(const Plan& plan);

// Sets y to epilogue(Conv2D(x, filter)). `c` has one group, its channels come
// last, and none of its tensors is empty. The filter is the matrix of [taps *
// input channels, output channels], as the op's own is. To the epilogue, y is
// one matrix with a row for each pixel of the batch and a column for each
// channel.
absl::Status Convolve(const Run& run, const Loops& loops, const Convolution& c,
                      const float* x, const Weights& filter, float* y,
                      const Epilogue& epilogue = {});

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_CONVOLUTION_H_
