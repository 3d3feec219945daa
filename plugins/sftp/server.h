#ifndef MORTISE_PLUGINS_SFTP_SERVER_H_
#define MORTISE_PLUGINS_SFTP_SERVER_H_

#include <memory>
#include <string>

#include "session.h"

namespace mortise::sftp {

// The plugin's options, beside those that say how to log in.
struct Preferences {
  int connections = 1;
  std::chrono::milliseconds stall_timeout{};
  bool durable = true;
  bool atomic = true;
};

// The server as it is: its errors are vague, and its listings show drafts. It
// is what the SDK's path codes and drafts call the bare store. Thread-safe.
class Server final : public FileSystem {
 public:
  // `authority` tells this server's files from those of others.
  Server(std::string_view authority, Settings settings,
         Preferences preferences);

  Pool& pool() { return pool_; }
  const Preferences& preferences() const { return preferences_; }

  // Gives the path as the server takes it. "/~" is the directory in which the
  // session starts.
  static absl::StatusOr<std::string> Remote(std::string_view path);

  // Stat in the protocol's own terms, and in one request.
  absl::StatusOr<Attrs> Describe(const Context& context, std::string_view path,
                                 bool follow);
  absl::StatusOr<std::string> ReadLink(const Context& context,
                                       std::string_view path);

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override;
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override;
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override;
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override;
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override;
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override;

  // Sends a request that changes something, at most once. If it needs an
  // `extension` that the server lacks, that is UNIMPLEMENTED.
  absl::Status Change(const Context& context, const Request& request,
                      std::string_view extension = {});

 private:
  absl::Status ReplaceInSteps(const Context& context, std::string_view from,
                              std::string_view to);

  const uint64_t volume_id_;
  const Settings settings_;
  const Preferences preferences_;
  Pool pool_;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SERVER_H_
