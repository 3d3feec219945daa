// The pieces that random graphs are made of. Most are the patterns that
// compilers fuse. Each also comes in forms that only look like the pattern.
//
// Every choice by chance is a statement of its own, or an element of a braced
// list. C++ leaves the order of a call's arguments open, and a seed must give
// the same graphs in every build.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_MOTIFS_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_MOTIFS_H_

#include "suites/graph/sketch.h"

namespace mortise::conformance {

// These add nodes after x, which holds numbers, and give the last result.

// A function of one element, of x's type.
ValueId AddUnary(Sketch& s, ValueId x);
// An activation, as one op or spelt out. x is a float.
ValueId AddActivation(Sketch& s, ValueId x);
// An op of x and something that is broadcast with it.
ValueId AddBinary(Sketch& s, ValueId x);
// One of the above, a Select, or a Cast and back.
ValueId AddElementwise(Sketch& s, ValueId x);
// A normalisation or a softmax of a float, along its last axis.
ValueId AddNorm(Sketch& s, ValueId x);
// A reshape, a transpose, a slice or the like.
ValueId AddRearranging(Sketch& s, ValueId x);
// A product of a float with weights, that has so many columns.
ValueId AddProduct(Sketch& s, ValueId x, int64_t columns);
// What may follow a product: a scale, a bias, a residual and an activation.
ValueId AddEpilogue(Sketch& s, ValueId x, bool channels_first = false);

// Gives a shape of at most that rank, which may be a scalar's.
Shape AnyShape(Sketch& s, int64_t most_rank);

// Each of these draws a whole graph.
void DrawDag(Sketch& s);
void DrawChain(Sketch& s);
void DrawNorms(Sketch& s);
void DrawViews(Sketch& s);
void DrawUpdates(Sketch& s);
void DrawProducts(Sketch& s);
void DrawConvolutions(Sketch& s);
void DrawAttention(Sketch& s);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_MOTIFS_H_
