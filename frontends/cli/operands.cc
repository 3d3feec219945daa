#include "operands.h"

#include <unistd.h>

#include "base/block.h"
#include "base/descriptor.h"
#include "base/urls.h"
#include "mortise/host/uri.h"

namespace mortise::cli {

absl::Status ReadAll(const Invocation& run, const std::string& uri,
                     Consumer consume) {
  constexpr size_t kBlock = 1 << 20;
  std::unique_ptr<Reader> reader;
  const std::optional<std::string>& version_id = run.arguments.version_id;
  if (uri != kStandardStream) {
    FileSystem& files = run.host.files();
    const ReadHints hints{.access = MORTISE_ACCESS_SEQUENTIAL,
                          .first_size = kBlock};
    MORTISE_ASSIGN_OR_RETURN(
        reader, version_id
                    ? files.OpenVersion(run.context, uri, *version_id, hints)
                    : files.OpenReader(run.context, uri, hints));
  } else if (version_id) {
    return Error(MORTISE_INVALID_ARGUMENT, "standard input has no versions");
  }
  const Block block(kBlock);
  for (uint64_t offset = 0;;) {
    const absl::StatusOr<uint64_t> count =
        reader ? reader->ReadAt(run.context, offset, block.bytes())
               : ReadSome(run.context, STDIN_FILENO, block.bytes());
    if (!count.ok()) {
      return reader ? count.status()
                    : WithPrefix(count.status(), "read standard input");
    }
    MORTISE_RETURN_IF_ERROR(consume(block.first(*count)));
    if (*count == 0 || (reader && *count < block.size()))
      return absl::OkStatus();
    offset += *count;
  }
}

bool Exists(const Invocation& run, const std::string& uri) {
  return run.host.files().Stat(run.context, uri, MORTISE_STAT_NO_FOLLOW).ok();
}

bool HasWildcard(std::string_view operand) {
  const Uri uri = ParseUri(operand);
  return !TakesUrl(uri.scheme) &&
         uri.path.find_first_of("*?[") != std::string_view::npos;
}

absl::Status Explained(const absl::Status& status, std::string_view operand) {
  if (!absl::IsNotFound(status) || !HasWildcard(operand)) return status;
  return WithMessage(status, Cat(status.message(), kNamesAreLiteral));
}

}  // namespace mortise::cli
