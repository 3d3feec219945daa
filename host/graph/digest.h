// The digests by which the graph code names nodes, constants and cached files.

#ifndef MORTISE_HOST_GRAPH_DIGEST_H_
#define MORTISE_HOST_GRAPH_DIGEST_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "mortise/sdk/op.h"

namespace mortise::host {

// XXH3's 128 bits. Equal digests are taken for equal content, which is safe
// against chance. Nobody but the program itself chooses what is digested.
struct Digest {
  struct Hash {
    size_t operator()(const Digest& digest) const { return digest.low; }
  };
  static Digest Of(std::string_view bytes);
  bool operator==(const Digest&) const = default;

  uint64_t low = 0;
  uint64_t high = 0;
};

// Collects fields, so that different sequences of them give different digests.
// A real number counts by its bits, and so 0 differs from -0.
class Digester {
 public:
  Digester& Add(uint64_t number);
  Digester& Add(std::string_view text);
  Digester& Add(const Digest& digest) {
    return Add(digest.low).Add(digest.high);
  }
  Digester& Add(const TensorType& type);
  Digester& Add(const Op& op);

  // Gives the digest, and starts afresh.
  Digest Finish();

 private:
  std::string bytes_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_DIGEST_H_
