// What a hardware device does with each op in each dtype.

#ifndef MORTISE_CONFORMANCE_RUNNER_OP_TABLE_H_
#define MORTISE_CONFORMANCE_RUNNER_OP_TABLE_H_

#include <map>
#include <string>
#include <string_view>

namespace mortise::conformance {

// The significant bits of a float32, all of which a device keeps by default.
inline constexpr int kFloat32Bits = 24;

enum class Support {
  kNative,
  kPartial,   // Some samples fall back, and the others are right.
  kFallback,  // The host widens the dtype, expands the op, or runs it
              // elsewhere.
  kWrong,
  // The case's process died in an earlier dtype, or a vendor's op has no
  // expansion to be compared with.
  kUntested
};
std::string_view NameOf(Support support);

struct OpRow {
  // Whether it is one of the host's ops that have no expansion.
  bool is_primitive() const;

  std::string op;
  std::map<std::string, Support> by_dtype;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_OP_TABLE_H_
