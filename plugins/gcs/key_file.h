// Google's credentials files, and how each kind is turned into an access token.

#ifndef MORTISE_PLUGINS_GCS_KEY_FILE_H_
#define MORTISE_PLUGINS_GCS_KEY_FILE_H_

#include "client/credentials.h"
#include "signer.h"

namespace mortise::gcs {

inline constexpr char kDefaultUniverse[] = "googleapis.com";

// The name of the value in Credentials that holds their file's content.
inline constexpr char kKeyFileText[] = "key_file";

// Gives the values "token", "quota_project" and kKeyFileText. The file must
// belong to `universe`, unless that is empty. An empty path is NOT_FOUND, and
// so is a missing file that the user has not `named`.
absl::StatusOr<Credentials> FromKeyFile(const Context& context,
                                        objects::Client& client,
                                        std::string_view universe,
                                        const std::string& path, bool named);

// Gives CannotSign() unless the file has the key of a service account, or
// impersonates one.
absl::StatusOr<Signer> SignerOfKeyFile(const Context& context,
                                       objects::Client& client,
                                       std::string_view text);

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_KEY_FILE_H_
