// The validate layer: checks the rules of the contract on live calls, the
// caller's side and the plugin's. Unlike other layers it goes from C table to C
// table, since most of what it looks for cannot be said in C++.
//
// A breach is reported, and fails the call with INTERNAL where it can. A call
// that the caller should not have made does not reach the plugin.

#ifndef MORTISE_HOST_LAYERS_VALIDATE_H_
#define MORTISE_HOST_LAYERS_VALIDATE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "mortise/device.h"
#include "mortise/filesystem.h"
#include "mortise/sdk/abi.h"

namespace mortise::host {

// Keeps the records of the handles that are being validated, and reports
// breaches. It recognises a released handle until 256 more have been released.
// Thread-safe.
class Validator;
std::shared_ptr<Validator> NewValidator(
    std::function<void(std::string_view breach)> report);

// How one instance is to be validated.
struct Validation {
  std::shared_ptr<Validator> validator;
  std::string name;  // What messages call the callee.
  // Whether the callee lets a parent be released first, as the host does.
  bool any_order = false;
};

// Each Validate takes over an instance of `table`. It gives a handle that is to
// be used with the validating table of the same kind.
const mortise_fs_table* ValidatingFileSystemTable();
mortise_fs* Validate(Validation validation, const mortise_fs_table* table,
                     mortise_fs* fs);

const mortise_device_table* ValidatingDeviceTable();
mortise_driver* Validate(Validation validation,
                         const mortise_device_table* table,
                         mortise_driver* driver);

// Calls a function that has no handle yet, such as `create`, and checks its
// code and message.
mortise_code ValidateCall(
    const Validation& validation, std::string_view function, mortise_call* call,
    absl::FunctionRef<mortise_code(mortise_call*)> callee);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_VALIDATE_H_
