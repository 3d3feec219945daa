// What the ops that gather share with those that scatter.

#ifndef MORTISE_HOST_OPS_GATHERING_H_
#define MORTISE_HOST_OPS_GATHERING_H_

#include "groups.h"

namespace mortise::ops {

// These give the shape of what Gather, GatherNd and GatherElements pick from a
// tensor of shape `x`. The indices are the second input.
Shape Gathered(Inference& in, const Shape& x);
Shape GatheredNd(Inference& in, const Shape& x);
Shape GatheredElements(Inference& in, const Shape& x);

// Joins the axes of `x` that GatherNd's indices pick from into one. It gives
// that shape, and the indices along the joined axis.
std::pair<Shape, Term> JoinIndexedAxes(const Formula& f, const Shape& x);

// Gives the row-major number in `x` of each element that GatherElements picks.
Term ElementNumbers(const Formula& f, const Shape& x);

OpDefinition Gather();
OpDefinition GatherNd();
OpDefinition GatherElements();

}  // namespace mortise::ops

#endif  // MORTISE_HOST_OPS_GATHERING_H_
