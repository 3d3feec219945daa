// A folder of the local disk, served as vaguely as SFTP serves one.

#ifndef MORTISE_TESTS_SDK_VAGUE_STORE_H_
#define MORTISE_TESTS_SDK_VAGUE_STORE_H_

#include <functional>

#include "support/testing.h"

namespace mortise {

class VagueStore final : public FileSystem {
 public:
  using Call = absl::FunctionRef<absl::Status()>;

  // Keeps only what the protocol can say of an error.
  static absl::Status Blur(const absl::Status& exact) {
    if (exact.ok() || !DetailOf(exact, "errno")) return exact;
    const int32_t reason = ReasonOf(exact);
    const bool absent = absl::IsNotFound(exact) ||
                        reason == MORTISE_REASON_NOT_A_DIRECTORY ||
                        reason == MORTISE_REASON_LINK_LOOP;
    return absent ? absl::NotFoundError("no such file")
                  : absl::UnknownError("failure");
  }

  FileSystem& exact() { return host_.files(); }
  std::string operator/(std::string_view name) const { return folder_ / name; }
  const std::string& folder() const { return folder_.path(); }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    ++looks;
    MORTISE_RETURN_IF_ERROR(outage);
    auto info = exact().Stat(context, path, flags);
    return info.ok() ? info : Blur(info.status());
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    return exact().OpenReader(context, path, hints);
  }
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    return exact().OpenCursor(context, path, flags);
  }
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    MORTISE_RETURN_IF_ERROR(outage);
    return Blur(exact().RemoveFile(context, path));
  }
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(outage);
    const auto rename = [&] {
      return Blur(exact().Rename(context, from, to, flags));
    };
    return next_rename ? std::exchange(next_rename, {})(rename) : rename();
  }

  int looks = 0;
  absl::Status outage;  // What calls give, if it is not OK.
  // If set, it runs in place of the next rename, which it is given.
  std::function<absl::Status(Call)> next_rename;

 private:
  Host host_ = NewHost();
  TempDir folder_;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_SDK_VAGUE_STORE_H_
