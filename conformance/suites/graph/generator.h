// Random graphs, in families by the kind of model that they could be from.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_GENERATOR_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_GENERATOR_H_

#include <span>

#include "suites/graph/sketch.h"

namespace mortise::conformance {

struct Family {
  const char* name;
  const char* contents;  // For a case's sentence.
  void (*draw)(Sketch&);
};

std::span<const Family> Families();
// There must be one of that name.
std::span<const Family> FamilyNamed(std::string_view name);

// Draws a graph of the family. In some, intermediate values are outputs too, or
// have a second user at the end. A `large` one may have sizes at which kernels
// work in blocks and on threads.
Recipe DrawRecipe(const Family& family, const Repertoire& repertoire,
                  bool large, std::mt19937_64& random);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_GENERATOR_H_
