// The expansions of the random ops. All their bits come from StatelessSplit.

#ifndef MORTISE_HOST_OPS_RANDOM_EXPANSIONS_H_
#define MORTISE_HOST_OPS_RANDOM_EXPANSIONS_H_

#include "ops/formula.h"

namespace mortise::ops {

// These give the reference's values. They are in random_expansions.cc.
Term ExpandUniform(const Expanding& f);
Term ExpandUniformInt(const Expanding& f);
Term ExpandNormal(const Expanding& f);
Term ExpandFoldIn(const Expanding& f);
Term ExpandMultinomial(const Expanding& f);

// These give the right distribution, and wait for the device to learn when they
// are done. They are in random_rejection.cc.
Term ExpandGamma(const Expanding& f);
Term ExpandPoisson(const Expanding& f);

// These wait for a bool tensor. The second gives the row-major index of its
// first false element, of which there must be one.
bool HoldsEverywhere(const Formula& f, const Term& flags);
int64_t FirstFalse(const Formula& f, const Term& flags);

}  // namespace mortise::ops

#endif  // MORTISE_HOST_OPS_RANDOM_EXPANSIONS_H_
