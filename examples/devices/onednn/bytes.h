#ifndef MORTISE_EXAMPLES_DEVICES_ONEDNN_BYTES_H_
#define MORTISE_EXAMPLES_DEVICES_ONEDNN_BYTES_H_

#include <cstdlib>

#include "mortise/sdk/device.h"

namespace onednn {

using namespace mortise;

// The device's memory.
struct Bytes final : Memory {
  Bytes() = default;
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  ~Bytes() override { std::free(data); }

  void* data = nullptr;
};

inline char* At(Operand operand) {
  return static_cast<char*>(static_cast<Bytes*>(operand.memory)->data) +
         operand.offset;
}

}  // namespace onednn

#endif  // MORTISE_EXAMPLES_DEVICES_ONEDNN_BYTES_H_
