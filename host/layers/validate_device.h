// What the validating tables of a device and of its graph compiler share.

#ifndef MORTISE_HOST_LAYERS_VALIDATE_DEVICE_H_
#define MORTISE_HOST_LAYERS_VALIDATE_DEVICE_H_

#include "layers/validate_call.h"

namespace mortise::host::validate {

// Replaces tracked memory with the callee's, if the caller may name the range.
// `visit` is a call on a device.
mortise_code Lower(const Visit& visit, mortise_operand& operand, uint64_t size);

// The `find_extension` slot. It knows only the graph table, since no other
// table could be called with a tracked handle.
const void* FindExtension(mortise_device* device, mortise_string id);

// Lets the caller change and free the constants of a kernel that is released.
void ReleaseConstants(Tracked& kernel);

}  // namespace mortise::host::validate

#endif  // MORTISE_HOST_LAYERS_VALIDATE_DEVICE_H_
