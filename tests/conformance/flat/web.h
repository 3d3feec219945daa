// Signed URLs of the flat store, and the loopback server that honours them.

#ifndef MORTISE_TESTS_CONFORMANCE_FLAT_WEB_H_
#define MORTISE_TESTS_CONFORMANCE_FLAT_WEB_H_

#include <string>
#include <string_view>

#include "mortise/sdk/filesystem.h"

namespace mortise::flat {

// The first call starts the server, which answers only GET. The signature of a
// directory's path is good for each file in it, as on some real services.
absl::StatusOr<std::string> SignedUrl(std::string_view bucket,
                                      std::string_view path,
                                      const SignOptions& options);

}  // namespace mortise::flat

#endif  // MORTISE_TESTS_CONFORMANCE_FLAT_WEB_H_
